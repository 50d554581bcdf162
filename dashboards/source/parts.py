"""The panels, variables and queries from which the dashboards are made."""

import itertools
from dataclasses import dataclass
from typing import Any

from grafana_foundation_sdk.builders import bargauge, common, dashboard, prometheus, stat, table, timeseries
from grafana_foundation_sdk.models import common as kinds
from grafana_foundation_sdk.models import dashboard as model
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

from alerts.source.promql import selector, unique

SOURCE = kinds.DataSourceRef(type_val="prometheus", uid="${datasource}")
CLUSTER = 'cluster=~"$cluster"'
NEUTRAL = "text"
_POINTS = 300
"""Grafana divides the time range by this to get $__interval, which bounds the samples that a query holds."""


def read(metric: str, by: str, *matchers: str, over: str | None = None) -> str:
    """A deduplicated metric of the chosen clusters. With `over`, its highest value in that window."""
    series = selector(metric, CLUSTER, *matchers)
    # These come from the cluster exporter, whose target may have a `node` of its own.
    foreign = metric.startswith(("pool_", "node_", "pod_held", "pod_workload", "dra_"))
    contested = ("namespace", "pod", "node") if foreign else ("namespace", "pod")
    return unique(f"max_over_time({series}[{over}])" if over else series, by, contested=contested)


def of_pods(metric: str, by: str, over: str | None = None, **chosen: str) -> str:
    """As `read`, for the pods whose labels match `chosen`. Without honor_labels those are in exported_*."""
    honoured = selector(
        metric, CLUSTER, *(f'{label}=~"{value}"' for label, value in chosen.items()), 'exported_namespace=""'
    )
    renamed = selector(metric, CLUSTER, *(f'exported_{label}=~"{value}"' for label, value in chosen.items()))
    if over:
        honoured, renamed = (f"max_over_time({series}[{over}])" for series in (honoured, renamed))
    return unique(f"{honoured} or {renamed}", by)


def or_zero(expression: str, whenever: str) -> str:
    """A sum of nothing is 0 only while the exporter that would have reported it is there."""
    return f"{expression} or 0 * count({whenever})"


def link(uid: str, title: str, **variables: str) -> dict[str, str]:
    chosen = "".join(f"&var-{name}={value}" for name, value in variables.items())
    return {
        "title": title,
        "url": f"/d/{uid}?${{datasource:queryparam}}&${{cluster:queryparam}}&${{__url_time_range}}{chosen}",
    }


TO_NODE = link("gpuslice-node", "Open this node", node="${__value.raw}")
TO_POOL = link("gpuslice-fragmentation", "Open this pool", pool="${__value.raw}")
TO_TEAM = link("gpuslice-teams", "Open this namespace", namespace="${__value.raw}")
TO_POD = link("gpuslice-workload", "Open this pod", namespace="${__data.fields.Namespace}", pod="${__value.raw}")


def _query(expr: str, number: int, legend: str | None = None) -> prometheus.Dataquery:
    query = prometheus.Dataquery().datasource(SOURCE).expr(expr).ref_id(chr(ord("A") + number))
    # Grafana takes this for the scrape interval, so that $__rate_interval holds several samples of slow scrapes too.
    query.interval("1m")
    return query.legend_format(legend) if legend else query


def _panel(builder: Any, title: str, description: str, unit: str, width: int, height: int, empty: str) -> Any:
    return (
        builder.title(title)
        .description(description)
        .datasource(SOURCE)
        .unit(unit)
        .span(width)
        .height(height)
        .no_value(empty)
        .max_data_points(_POINTS)
    )


def _fixed(colour: str) -> dashboard.FieldColor:
    return dashboard.FieldColor().mode(model.FieldColorModeId.FIXED).fixed_color(colour)


def _last() -> common.ReduceDataOptions:
    return common.ReduceDataOptions().calcs(["lastNotNull"])


def figure(
    title: str,
    description: str,
    expr: str,
    *,
    unit: str = "none",
    decimals: int | None = None,
    colour: str = NEUTRAL,
    bad_from: float | None = None,
    width: int = 4,
    height: int = 4,
    empty: str = "–",
) -> Any:
    """With `bad_from`, it takes its colour only from that value up."""
    panel = _panel(stat.Panel(), title, description, unit, width, height, empty).with_target(_query(expr, 0).instant())
    panel.reduce_options(_last()).graph_mode(kinds.BigValueGraphMode.NONE).color_mode(kinds.BigValueColorMode.VALUE)
    if decimals is not None:
        panel.decimals(decimals)
    if bad_from is None:
        return panel.color_scheme(_fixed(colour))
    steps = [model.Threshold(None, NEUTRAL), model.Threshold(bad_from, colour)]
    panel.thresholds(dashboard.ThresholdsConfig().mode(model.ThresholdsMode.ABSOLUTE).steps(steps))
    return panel.color_scheme(dashboard.FieldColor().mode(model.FieldColorModeId.THRESHOLDS))


def graph(
    title: str,
    description: str,
    unit: str,
    queries: dict[str, str],
    *,
    stacked: bool = False,
    colours: dict[str, str] | None = None,
    width: int = 12,
    height: int = 8,
    least: float = 0,
    most: float | None = None,
    empty: str = "No data",
) -> Any:
    """`queries` has an expression for each legend."""
    panel = _panel(timeseries.Panel(), title, description, unit, width, height, empty).min(least)
    for number, (legend, expr) in enumerate(queries.items()):
        panel.with_target(_query(expr, number, legend).range())
    panel.line_width(1 if stacked else 2).fill_opacity(65 if stacked else 0).show_points(kinds.VisibilityMode.NEVER)
    panel.stacking(common.StackingConfig().mode(kinds.StackingMode.NORMAL if stacked else kinds.StackingMode.NONE))
    panel.color_scheme(dashboard.FieldColor().mode(model.FieldColorModeId.PALETTE_CLASSIC))
    below = common.VizLegendOptions().show_legend(True).display_mode(kinds.LegendDisplayMode.LIST)
    panel.legend(below.placement(kinds.LegendPlacement.BOTTOM))
    panel.tooltip(common.VizTooltipOptions().mode(kinds.TooltipDisplayMode.MULTI).sort(kinds.SortOrder.DESCENDING))
    for name, colour in (colours or {}).items():
        panel.override_by_name(name, [model.DynamicConfigValue("color", {"mode": "fixed", "fixedColor": colour})])
    return panel if most is None else panel.max(most)


def bars(
    title: str,
    description: str,
    expr: str,
    label: str,
    *,
    unit: str = "none",
    colour: str = "blue",
    width: int = 8,
    height: int = 8,
    empty: str = "No data",
) -> Any:
    panel = _panel(bargauge.Panel(), title, description, unit, width, height, empty).min(0)
    panel.with_target(_query(f"sort_desc({expr})", 0, f"{{{{{label}}}}}").instant()).reduce_options(
        _last()
    ).color_scheme(_fixed(colour))
    # Grafana drops the name of a lone series unless the field has a display name.
    panel.display_name(f"${{__field.labels.{label}}}")
    panel.name_placement(kinds.BarGaugeNamePlacement.LEFT).text(
        common.VizTextDisplayOptions().title_size(13).value_size(16)
    )
    return panel.orientation(kinds.VizOrientation.HORIZONTAL).display_mode(kinds.BarGaugeDisplayMode.BASIC)


@dataclass(frozen=True)
class Label:
    name: str
    title: str
    width: int | None = None
    link: dict[str, str] | None = None


@dataclass(frozen=True)
class Value:
    title: str
    """Empty for a query that only brings labels."""
    expr: str
    unit: str = "none"
    decimals: int | None = None
    width: int | None = None
    colour: str | None = None
    """Its text takes this colour when the value is above 0."""
    gauge: bool = False


def _column_properties(column: Label | Value) -> list[model.DynamicConfigValue]:
    properties: dict[str, Any] = {"custom.width": column.width}
    if isinstance(column, Label):
        # As a number, compute capability 9.0 would read 9.
        properties |= {"noValue": "–", "unit": "string", "links": column.link and [column.link]}
    else:
        properties |= {"noValue": "–", "unit": column.unit, "decimals": column.decimals}
        if column.gauge:
            cell = {"type": "gauge", "mode": "basic", "valueDisplayMode": "text"}
            properties |= {
                "custom.cellOptions": cell,
                "min": 0,
                "max": 1,
                "color": {"mode": "fixed", "fixedColor": column.colour},
            }
        elif column.colour:
            steps = [{"value": None, "color": NEUTRAL}, {"value": 0.001, "color": column.colour}]
            properties |= {
                "custom.cellOptions": {"type": "color-text"},
                "thresholds": {"mode": "absolute", "steps": steps},
            }
    return [model.DynamicConfigValue(key, value) for key, value in properties.items() if value is not None]


def grid(
    title: str,
    description: str,
    labels: list[Label],
    values: list[Value],
    *,
    sort: str | None = None,
    width: int = 24,
    height: int = 8,
    empty: str = "–",
) -> Any:
    """A row for each set of labels, and a column for each value. `sort` names a column, with a minus for descending."""
    panel = (
        _panel(table.Panel(), title, description, "none", width, height, empty)
        .cell_height(kinds.TableCellHeight.SM)
        .min_width(70)
    )
    names = {"cluster": "Cluster", **{label.name: label.title for label in labels}}
    steps: dict[str, Any] = {}
    for number, value in enumerate(values):
        panel.with_target(_query(value.expr, number).instant().format(PromQueryFormat.TABLE))
    if values[1:]:
        # An empty answer still makes a frame, with no labels. Merging would then go by time alone, and compare each
        # row with every other. Grouping by the labels changes no row, and drops such a frame.
        fields = {name: {"operation": "groupby", "aggregations": []} for name in (*names, "node")}
        for number, value in enumerate(values):
            if value.title:
                name = f"Value #{chr(ord('A') + number)}"
                fields[name] = {"operation": "aggregate", "aggregations": ["last"]}
                names[f"{name} (last)"] = value.title
        steps = {"groupBy": {"fields": fields}, "merge": {}}
    elif values[0].title:
        names["Value"] = values[0].title
    layout = {"renameByName": names, "indexByName": {name: place for place, name in enumerate(names)}}
    steps["organize"] = {**layout, "includeByName": dict.fromkeys(names, True)}
    if sort:
        steps["sortBy"] = {"sort": [{"field": sort.lstrip("-"), "desc": sort.startswith("-")}]}
    for name, options in steps.items():
        panel.with_transformation(model.DataTransformerConfig(id_val=name, options=options))
    columns: list[Label | Value] = [*labels, *(value for value in values if value.title)]
    for column in columns:
        if properties := _column_properties(column):
            panel.override_by_name(column.title, properties)
    return panel


def variable(name: str, metric: str, *, everything: bool = True) -> dashboard.QueryVariable:
    # label_values() would offer the exporter's own namespace where Prometheus has renamed ours.
    return variable_from(name, read(metric, name, over="$__range"), everything=everything)


def label_variable(name: str, metric: str, label: str, *, everything: bool = True) -> dashboard.QueryVariable:
    """For a label that Prometheus never renames. It reads only the index, however long the range."""
    return _variable(name, f"label_values({selector(metric, CLUSTER)}, {label})", "", everything)


def variable_from(name: str, expression: str, *, everything: bool = True) -> dashboard.QueryVariable:
    return _variable(name, f"query_result({expression})", f'/{name}="([^"]+)"/', everything)


def _variable(name: str, query: str, pattern: str, everything: bool) -> dashboard.QueryVariable:
    """All matches the empty value too, since `cluster` is usually absent."""
    built = (
        dashboard.QueryVariable(name)
        .label(name.capitalize())
        .datasource(SOURCE)
        .query(query)
        .definition(query)
        .regex(pattern)
    )
    built.multi(True).refresh(model.VariableRefresh.ON_TIME_RANGE_CHANGED).sort(model.VariableSort.ALPHABETICAL_ASC)
    if everything:
        built.include_all(True).all_value(".*").current(model.VariableOption(selected=True, text="All", value="$__all"))
    return built


def _kept_to_the_present(panel: Any) -> Any:
    """A query of one moment runs at the end of the time range. For "Today" that is yet to come, and nothing is there.

    Grafana applies a panel's own range only in place of a relative one, so the past can still be looked at.
    """
    made = panel.build()
    if any(query.range_val or "$__range" in query.expr for query in made.targets):
        return panel
    when = "It shows the present, or the end of the time range if that is given by dates."
    return panel.time_from("5m").hide_time_override(True).description(f"{made.description} {when}")


def board(
    uid: str,
    title: str,
    description: str,
    variables: list[dashboard.QueryVariable],
    panels: list[Any],
    *,
    since: str = "now-6h",
    refresh: str = "1m",
    rows: dict[str, list[Any]] | None = None,
) -> model.Dashboard:
    """`rows` follow the panels, by title. They are collapsed, so Grafana asks nothing for one until it is opened."""
    built = (
        dashboard.Dashboard(f"gpuslice / {title}").uid(f"gpuslice-{uid}").description(description).tags(["gpuslice"])
    )
    built.readonly().time(since, "now").refresh(refresh).tooltip(model.DashboardCursorSync.CROSSHAIR)
    others = dashboard.DashboardLink("gpuslice").type(model.DashboardLinkType.DASHBOARDS).tags(["gpuslice"])
    built.link(others.keep_time(True).include_vars(True))
    source = dashboard.DatasourceVariable("datasource").label("Data source").type("prometheus")
    # Without this, Grafana takes the first data source by name.
    built.with_variable(source.current(model.VariableOption(selected=True, text="default", value="default")))
    for each in (_variable("cluster", f"label_values({selector('build_info')}, cluster)", "", True), *variables):
        built.with_variable(each)
    ids = itertools.count(1)
    for panel in panels:
        built.with_panel(_kept_to_the_present(panel).id(next(ids)))
    for row_title, its_panels in (rows or {}).items():
        row = dashboard.Row(row_title).id(next(ids)).collapsed(True)
        for panel in its_panels:
            row.with_panel(_kept_to_the_present(panel).id(next(ids)))
        built.with_row(row)
    finished = built.build()
    for each_link in finished.links or ():
        # The SDK allows only the placement that hides the links in a menu.
        each_link.placement = None  # type: ignore[assignment]
    return finished
