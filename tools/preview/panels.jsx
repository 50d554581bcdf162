// The panel plugins live in Grafana's server, so these wrap the same components from @grafana/ui.
import React from 'react';
import { data, runtime, theme, ui, unstable } from './grafana.js';

const nothing = () => null;

function option(id, process = data.identityOverrideProcessor, more = {}) {
  return { id, name: id, path: id, process, editor: nothing, override: nothing, shouldApply: (field) => field.type !== 'time', ...more };
}

function Empty({ fieldConfig, height }) {
  const style = { height, display: 'grid', placeItems: 'center', color: theme.colors.text.secondary, fontSize: 18 };
  return <div data-empty style={style}>{fieldConfig.defaults.noValue ?? 'No data'}</div>;
}

function reduce({ data: { series }, fieldConfig, options, replaceVariables }) {
  return data.getFieldDisplayValues({ data: series, fieldConfig, reduceOptions: options.reduceOptions, replaceVariables, theme });
}

function Stat(props) {
  const [{ display }] = reduce(props);
  return <ui.BigValue value={{ ...display, title: undefined }} width={props.width} height={props.height} theme={theme} colorMode={props.options.colorMode} justifyMode="auto" />;
}

function BarGauge(props) {
  const values = reduce(props);
  const height = Math.min(props.options.maxVizHeight, props.height / values.length - 4);
  return values.map(({ display, field, view, colIndex }) => (
    <div key={display.title} style={{ marginBottom: 4 }}>
      <ui.BarGauge {...props.options} value={display} field={field} display={view.getFieldDisplayProcessor(colIndex)} width={props.width} height={height} theme={theme} alignmentFactors={data.getDisplayValueAlignmentFactors(values)} />
    </div>
  ));
}

function TimeSeries({ data: { series, structureRev }, options, timeRange, timeZone, width, height }) {
  return <ui.TimeSeries frames={series} {...{ structureRev, timeRange, timeZone, width, height }} legend={options.legend} />;
}

function Table({ data: { series }, options, width, height }) {
  if (series.length !== 1) {
    throw new Error(`a table's queries left ${series.length} frames, not one`);
  }
  data.cacheFieldDisplayNames(series);
  return <unstable.TableNG data={series[0]} width={width} height={height} cellHeight={options.cellHeight} />;
}

function plugin(id, Panel, custom = {}) {
  const made = new data.PanelPlugin((props) => (props.data.series.some((frame) => frame.length) ? <Panel {...props} /> : <Empty {...props} />));
  made.meta = { id, name: id, info: { version: 'preview' } };
  return made.useFieldConfig({
    useCustomConfig: (builder) => {
      for (const [name, defaultValue] of Object.entries(custom)) {
        builder.addCustomEditor(option(name, undefined, { defaultValue }));
      }
    },
  });
}

export function registerPanels() {
  data.standardFieldConfigEditorRegistry.setInit(() => [
    ...['unit', 'noValue', 'displayName'].map((id) => option(id, data.stringOverrideProcessor)),
    ...['min', 'max', 'decimals'].map((id) => option(id, data.numberOverrideProcessor)),
    option('color'),
    option('links', data.dataLinksOverrideProcessor),
    option('thresholds', data.thresholdsOverrideProcessor, { defaultValue: { mode: 'absolute', steps: [{ value: -Infinity, color: 'green' }] } }),
  ]);
  const transformers = new Map(Object.values(data.standardTransformers).map((each) => [each.id, each]));
  data.standardTransformersRegistry.setInit(() => [...transformers.values()].map((each) => ({ id: each.id, name: each.name, transformation: each, editor: nothing })));

  const plugins = {
    stat: plugin('stat', Stat),
    bargauge: plugin('bargauge', BarGauge),
    timeseries: plugin('timeseries', TimeSeries, { drawStyle: 'line', lineWidth: 1, fillOpacity: 0, showPoints: 'auto', stacking: { mode: 'none' } }),
    table: plugin('table', Table, { align: 'auto', cellOptions: { type: 'auto' }, width: undefined, minWidth: 150 }),
  };
  runtime.setPluginImportUtils({ getPanelPluginFromCache: (id) => plugins[id], importPanelPlugin: async (id) => plugins[id] });
}
