// Draws the dashboard that ?uid= names. Other parameters choose its variables.
import { scenes, theme, ui } from './grafana.js';
import React from 'react';
import { createRoot } from 'react-dom/client';
import { BrowserRouter } from 'react-router-dom';
import { registerPanels } from './panels.jsx';
import { registerPrometheus } from './prometheus.js';

const chosen = new URLSearchParams(location.search);

function toVariable({ type, name, label, query, regex, datasource, multi, includeAll, allValue }) {
  if (type === 'datasource') {
    return new scenes.DataSourceVariable({ name, label, pluginId: query });
  }
  const choice = chosen.has(name) ? { value: chosen.getAll(name), text: chosen.getAll(name) } : { defaultToAll: includeAll };
  return new scenes.QueryVariable({ name, label, query, regex, datasource, isMulti: multi, includeAll, allValue, ...choice });
}

function toGridItem({ type, title, description, options, fieldConfig, gridPos, datasource, targets, transformations = [] }) {
  const $data = new scenes.SceneDataTransformer({ transformations, $data: new scenes.SceneQueryRunner({ datasource, queries: targets }) });
  const body = new scenes.VizPanel({ pluginId: type, title, description, options, fieldConfig, $data });
  return new scenes.SceneGridItem({ x: gridPos.x, y: gridPos.y, width: gridPos.w, height: gridPos.h, body });
}

async function draw() {
  registerPanels();
  registerPrometheus();
  const board = await (await fetch(`/dashboards/${chosen.get('uid')}.json`)).json();
  const scene = new scenes.EmbeddedScene({
    $timeRange: new scenes.SceneTimeRange({ from: chosen.get('from') ?? board.time.from, to: 'now' }),
    $variables: new scenes.SceneVariableSet({ variables: board.templating.list.map(toVariable) }),
    controls: [new scenes.VariableValueSelectors({}), new scenes.SceneControlsSpacer(), new scenes.SceneTimePicker({})],
    body: new scenes.SceneGridLayout({ children: board.panels.map(toGridItem) }),
  });
  createRoot(document.body.appendChild(document.createElement('div'))).render(
    <BrowserRouter>
      <ui.ThemeContext.Provider value={theme}>
        <ui.GlobalStyles />
        <div style={{ display: 'flex', flexDirection: 'column', minHeight: '100vh', padding: 16 }}>
          <h3>
            {board.title} <small style={{ color: theme.colors.text.secondary }}>(a preview of simulated data)</small>
          </h3>
          <scene.Component model={scene} />
        </div>
      </ui.ThemeContext.Provider>
    </BrowserRouter>
  );
}

draw();
