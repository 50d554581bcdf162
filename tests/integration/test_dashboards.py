"""Every dashboard query, on a real Prometheus that scrapes the demo."""

import json
import re
import time

import pytest
import yaml

from alerts.source.fleet import PARTS
from gpuslice.demo import scenario
from gpuslice.metrics.declare import PREFIX
from gpuslice.model.errors import GpusliceError
from tests.support.dashboards import BOARDS, interpolate, label_variables, panels_of, variable_queries
from tests.support.exporters import Exporter
from tests.support.history import END, History, write_history
from tests.support.in_process import answer, printed
from tests.support.monitoring import (
    RULES,
    Prometheus,
    backfill,
    calm_moment,
    demo_history,
    fleet_records,
    job,
    make_blocks,
)
from tests.support.objects import listing, node, pod
from tests.support.processes import shifted_clock
from tests.support.waiting import eventually
from tools.reference import metric_groups

PANELS = {(name, panel["title"], panel["type"]): panel for name, board in BOARDS.items() for panel in panels_of(board)}
OWN_POD = {"namespace": "monitoring", "pod": "gpuslice-x"}


@pytest.fixture(scope="module", params=["plain", "relabelled"])
def prometheus(request, tmp_path_factory):
    """`relabelled` has a cluster label, the exporter's own pod and namespace, and two exporters at once."""
    folder, labels = (
        tmp_path_factory.mktemp("prometheus"),
        {} if request.param == "plain" else {"cluster": "c", **OWN_POD},
    )
    now = int(time.time())
    shift = calm_moment() - now
    clock = shifted_clock(folder, shift)
    demos = [Exporter(["demo"], folder / f"{n}.log", clock) for n in range(1 + bool(labels))]
    # History has no staleness markers, so it ends before Prometheus's five minutes of looking back begin.
    times = list(range(now - 4505, now - 300, 120))
    targets = [{"job": "gpuslice", "instance": demo.url.partition("://")[2], **labels} for demo in demos]
    backfill(folder, times, demo_history([each + shift for each in times]), targets)
    (folder / "records.yaml").write_text(json.dumps({"groups": fleet_records()}))
    with Prometheus(folder, [job(*demos, labels=labels)], rule_files=["records.yaml"]) as server:
        eventually(lambda: [value for _, value in server.query("up")] == [1] * len(demos))
        eventually(lambda: server.query(PARTS.usable))
        yield server
    for demo in demos:
        demo.stop()


def ask(prometheus, board, title, kind="stat", target=0, **chosen):
    return prometheus.query(interpolate(PANELS[board, title, kind]["targets"][target]["expr"], **chosen))


def figure(prometheus, board, title, **chosen):
    [(_, value)] = ask(prometheus, board, title, **chosen)
    return value


def test_every_query_returns_data_and_never_names_the_exporter(prometheus):
    for key, panel in PANELS.items():
        for target in panel["targets"]:
            found = prometheus.query(interpolate(target["expr"]))
            assert found and all(value == value for _, value in found), (key, target["refId"])
            assert not any(labels.items() & OWN_POD.items() for labels, _ in found), key
            for label in re.findall(r"{{(\w+)}}", target.get("legendFormat", "")):
                assert all(label in labels for labels, _ in found), (key, label)


def test_every_column_of_every_table_has_a_source(prometheus):
    for key, panel in PANELS.items():
        for step in (step for step in panel.get("transformations", ()) if step["id"] == "organize"):
            labels = {
                label
                for target in panel["targets"]
                for own, _ in prometheus.query(interpolate(target["expr"]))
                for label in own
            }
            assert {name for name in step["options"]["renameByName"] if not name.startswith("Value")} - labels <= {
                "cluster"
            }, key


def test_variables_offer_the_workloads_values(prometheus):
    def options(board, name, **chosen):
        if listed := label_variables(BOARDS[board]).get(name):
            return set(prometheus.label_values(interpolate(listed[0], **chosen), listed[1]))
        query = interpolate(variable_queries(BOARDS[board])[name], **chosen)
        return {labels.get(name) for labels, _ in prometheus.query(query)}

    for board in ("teams", "workload"):
        assert {"research", "serving"} <= options(board, "namespace") and "monitoring" not in options(
            board, "namespace"
        )
    assert "mig-0" in options("node", "node") and "NVIDIA-A10" in options("fragmentation", "pool")
    assert "NVIDIA-L4" in options("capacity", "product")
    workloads = {pod.partition("-")[0] for pod in options("workload", "pod", namespace="speech")}
    assert {"transcribe", "typo"} <= workloads and "embed" not in workloads


def rows(prometheus, board, title, label, **chosen):
    """For each value of the label, the table's values in the order of its columns."""
    columns = [
        {labels[label]: value for labels, value in ask(prometheus, board, title, "table", target, **chosen)}
        for target in range(len(PANELS[board, title, "table"]["targets"]))
    ]
    return {name: [column.get(name, 0) for column in columns] for name in columns[0]}


def test_the_fleets_states_add_up_to_whole_cards(prometheus):
    cards = sum(machine.cards for machine in scenario.machines(troubled=True))
    states = [figure(prometheus, "fleet", name) for name in ("Held", "Free", "Unavailable", "Not offered")]
    assert figure(prometheus, "fleet", "Physical GPUs") == pytest.approx(cards) == sum(states)
    names = "Held, in use", "Held, idle", "Held, unmeasured", "Held, no pod", "Free, stranded", "Free, usable"
    _, idle, unmeasured, no_pod, stranded, _ = closer = [figure(prometheus, "fleet", name) for name in names]
    assert [sum(closer[:4]), sum(closer[4:])] == pytest.approx(states[:2])
    assert (idle, no_pod, states[2]) == (3 + 1 / 4, 1, 5)  # A pod that crashes holds the quarter.
    assert unmeasured == pytest.approx(1 + 1 + 7 / 7)  # the Orin, the lost card, and MIG on A100
    assert stranded == pytest.approx(3.7, abs=0.15)
    for title, expected in (("Cards by state", states), ("Held and free cards", closer)):
        for graph in (title, f"{title}, from the raw series"):
            lines = [ask(prometheus, "fleet", graph, "timeseries", number)[0][1] for number in range(len(expected))]
            assert lines == pytest.approx(expected), graph
    for title, label in (("By pool", "pool"), ("By way of sharing", "way")):
        for name, (total, *parts) in rows(prometheus, "fleet", title, label).items():
            assert total == pytest.approx(round(total)) == sum(parts), name
    ways = {way: row[0] for way, row in rows(prometheus, "fleet", "By way of sharing", "way").items()}
    assert [ways[way] for way in ("whole", "time-slicing", "MPS", "DRA", "MIG")] == pytest.approx([35, 5, 2, 4, 3])


def test_hours_add_up_and_agree_with_the_report(prometheus):
    teams = rows(prometheus, "teams", "By namespace", "pod_namespace")
    reviewed = answer("report", "--prometheus", prometheus.url, "--range", "1h")
    assert reviewed["simulated"]
    for row in reviewed["namespaces"]:
        held, *parts = teams[row["namespace"]]
        # The panel looks back over the hole between the backfill and the scrapes, and the report does not.
        assert held == pytest.approx(sum(parts)) and held == pytest.approx(row["held_gpu_hours"], rel=0.25)
    by_team = rows(prometheus, "teams", "By team", "pod_team")
    assert by_team.keys() == {row["team"] or "(no team)" for row in reviewed["teams"]} > {"(no team)", "perception"}
    assert by_team["perception"][0] == pytest.approx(teams["vision"][0] + teams["speech"][0])
    assert sum(row[0] for row in by_team.values()) == pytest.approx(sum(row[0] for row in teams.values()))
    owned, held, used, idle, unmeasured, cost, idle_cost = rows(prometheus, "capacity", "By product", "product")[
        "NVIDIA-L4"
    ]
    assert owned > held == pytest.approx(used + idle + unmeasured)
    assert (cost, idle_cost) == pytest.approx((0.75 * held, 0.75 * idle))
    assert figure(prometheus, "capacity", "Unpriced hours", product="Orin") == pytest.approx(1, rel=0.09)


def _pod(prometheus, workload):
    return min(
        labels["pod_name"] for labels, _ in prometheus.query(f'gpuslice_tenant_held_gpus{{workload="{workload}"}}')
    )


def test_the_workload_dashboard_starts_from_one_pod(prometheus):
    chosen = {"namespace": "serving", "pod": _pod(prometheus, "embed")}
    titles = "GPUs held", "Worst slowdown", "Neighbours", "Throttled devices", "Sick devices"
    assert [figure(prometheus, "workload", title, **chosen) for title in titles] == pytest.approx(
        [0.25, 4.07, 3, 1, 0], abs=0.05
    )
    assert len(rows(prometheus, "workload", "Who is on its devices", "pod", **chosen)) == 4
    assert not ask(prometheus, "workload", "Waiting for", **chosen)
    assert rows(prometheus, "workload", "Why it waits", "cause", namespace="speech", pod="typo").keys() == {"selector"}


def test_why_names_the_busiest_neighbour_first(prometheus):
    name = f"speech/{_pod(prometheus, 'transcribe')}"
    [device] = answer("why", name, "--prometheus", prometheus.url)["running"]["devices"]
    means = prometheus.query(f'avg_over_time(gpuslice_pod_device_utilization_ratio{{uuid="{device["uuid"]}"}}[10m])')
    pods = (labels.get("exported_pod") or labels["pod"] for labels, _ in sorted(means, key=lambda row: -row[1]))
    others = [pod for pod in dict.fromkeys(pods) if not name.endswith(pod)]
    assert [each["pod"] for each in device["neighbours"]] == others and len(others) == 2
    assert device["node"] == "infer-0" and all(each["memory_bytes"] > 2**30 for each in device["neighbours"])
    text = printed("why", name, "--prometheus", prometheus.url)
    assert text.index(others[0]) < text.index(others[1]) and "simulated" in text


@pytest.mark.parametrize(
    ("workload", "causes"),
    [
        ("embed", ["contention", "throttling"]),
        ("camera-n", ["contention"]),
        ("align", ["sick_card"]),
        ("desktop", ["throttling", "unknown"]),  # A vGPU's neighbours are in other virtual machines.
        ("classify", ["unknown"]),
        ("jupyter", ["none"]),
    ],
)
def test_why_tells_contention_from_throttling_and_a_sick_card(prometheus, workload, causes):
    [device] = answer("why", _pod(prometheus, workload), "--prometheus", prometheus.url)["running"]["devices"]
    assert device["causes"] == causes
    assert device["slowdown"] == (pytest.approx(4.07, abs=0.05) if "contention" in causes else None)


def test_why_asks_the_cluster_about_a_pod_that_does_not_run(prometheus, tmp_path):
    (tmp_path / "dump.json").write_text(json.dumps(listing(node("a", 1), pod("waiting", 2))))
    flags = "--prometheus", prometheus.url, "--from-file", tmp_path / "dump.json"
    assert answer("why", "default/waiting", *flags)["pods"][0]["cause"] == "too_large"
    with pytest.raises(GpusliceError, match=r"shows no pod monitoring/gpuslice-x on a GPU .*, and there is no pod"):
        answer("why", "monitoring/gpuslice-x", *flags)


@pytest.mark.parametrize("later", [0, 1200])
def test_the_cost_is_at_the_last_price_even_if_the_range_ends_in_the_future(tmp_path, later):
    history = History(1)
    history.add("node_tenant_gpus", 2, node="a", product="L4", part="held")
    history.add("product_hourly_price", lambda hours: 9 if hours < 0.5 else None, product="L4", instance="old")
    history.add("product_hourly_price", lambda hours: 3 if hours >= 0.5 else None, product="L4", instance="new")
    write_history(tmp_path, history.lines())
    make_blocks(tmp_path)
    with Prometheus(tmp_path) as server:
        hours, cost = (
            server.query(interpolate(PANELS["capacity", title, "stat"]["targets"][0]["expr"]), time=history.end + later)
            for title in ("GPU-hours held", "Cost of held")
        )
    assert hours[0][1] > 1 and cost[0][1] == pytest.approx(3 * hours[0][1])


def test_dcgm_exporter_measures_mig_on_a100(tmp_path):
    history = History(2)
    for name, instance, busy in (("working", "1", 0.25), ("idle", "2", 0), ("unknown", "3", None)):
        tenant = {"node": "n", "pod_namespace": "ml", "pod_name": name}
        history.add("tenant_held_gpus", 1, **tenant)
        history.add("tenant_unmeasured_gpus", 1, **tenant, UUID="GPU-a", GPU_I_ID=instance)
        history.add("DCGM_FI_PROF_GR_ENGINE_ACTIVE", busy, UUID="GPU-a", GPU_I_ID=instance, pod=name)
    write_history(tmp_path, history.lines())
    make_blocks(tmp_path)
    with Prometheus(tmp_path) as server:

        def read(board, titles):
            queries = (interpolate(PANELS[board, title, "stat"]["targets"][0]["expr"]) for title in titles)
            return [value for query in queries for _, value in server.query(query, time=END - 1)]

        assert read("teams", (f"GPU-hours {part}" for part in ("held", "used", "idle", "unmeasured"))) == [
            3,
            0.25,
            1.75,
            1,
        ]
        assert read("fleet", ("Held, in use", "Held, idle", "Held, unmeasured")) == [1, 1, 1]


def test_the_other_headlines(prometheus):
    titles = ("Pending GPU pods", "Blocked by fragmentation", "Blocked by MIG, CPU or memory")
    assert [figure(prometheus, "fragmentation", title) for title in titles] == [9, 1, 2]
    assert [figure(prometheus, "node", title, node="train-0") for title in ("Cards", "Tenants")] == [8, 3]
    assert figure(prometheus, "node", "Worst slowdown", node="edge-0") == pytest.approx(4.07, abs=0.05)
    assert figure(prometheus, "node", "Memory used", node="mps-0") == pytest.approx(21 / 48, abs=0.01)
    held = 12 + 3 / 7
    assert figure(prometheus, "teams", "Held now", namespace="research") == pytest.approx(held)
    assert figure(prometheus, "teams", "GPU-hours held", namespace="research") == pytest.approx(held, rel=0.09)
    assert figure(prometheus, "teams", "GPU-hours used", namespace="research") == pytest.approx(0.95 * 12, rel=0.1)
    idlest = max(ask(prometheus, "teams", "The idlest holders", "table", namespace="notebooks"), key=lambda row: row[1])
    assert idlest[0]["pod_name"].startswith("jupyter")


def test_with_the_probe_off_only_its_own_panels_are_empty(prometheus):
    empty = set()
    for (board, title, _), panel in PANELS.items():
        expressions = (interpolate(target["expr"]) for target in panel["targets"])
        if not any(
            prometheus.query(re.sub(r"gpuslice_(probe_(?!state)|pod_device_slowdown)", "absent_", each))
            for each in expressions
        ):
            empty.add((board, title))
            assert "not probed" in panel["fieldConfig"]["defaults"]["noValue"].lower()
    own = "Worst wait", "Worst slowdown", "Submission wait", "Contention", "Slowdown", "Longest wait", "Switch cost"
    assert empty == {("node", title) for title in own} | {
        ("workload", "Worst slowdown"),
        ("workload", "Its slowdown"),
    }


def _expressions():
    rules = [rule["expr"] for group in yaml.safe_load(RULES.read_text())["groups"] for rule in group["rules"]]
    return rules + [target["expr"] for panel in PANELS.values() for target in panel["targets"]]


def test_every_metric_and_label_in_rules_and_panels_exists():
    declared = {}
    for metric in (metric for group in metric_groups().values() for metric in group):
        parts = {"summary": ("_sum", "_count"), "histogram": ("_sum", "_count", "_bucket")}.get(metric.kind, ("",))
        declared |= {
            PREFIX + metric.name + part: {
                *metric.labels,
                *(["le"] if part == "_bucket" else []),
                "cluster",
                "job",
                "instance",
                *(f"exported_{label}" for label in metric.labels),
            }
            for part in parts
        }
    # A metric's matchers, and the labels of the `max by` that deduplicates it.
    use = re.compile(
        r"(?:max by \(([\w, ]+)\) \((?:label_replace\(|\w+_over_time\()*)?(?<![:\w])(gpuslice_\w+)(?:{([^}]*)})?"
    )
    uses = [match.groups("") for expression in _expressions() for match in use.finditer(expression)]
    assert len({name for _, name, _ in uses}) > 50
    for kept, name, matchers in uses:
        assert {*re.findall(r"\w+", kept), *re.findall(r"(\w+)[=!]", matchers)} <= declared[name], name
    recorded = {rule.get("record") for group in yaml.safe_load(RULES.read_text())["groups"] for rule in group["rules"]}
    assert {
        name for expression in _expressions() for name in re.findall(r"\w+:gpuslice\w+:\w+", expression)
    } <= recorded


@pytest.mark.parametrize("board", BOARDS.values(), ids=BOARDS)
def test_the_dashboard_linters_rules(board):
    source, *variables = board["templating"]["list"]
    assert (source["name"], source["label"], source["query"], board["editable"]) == (
        "datasource",
        "Data source",
        "prometheus",
        False,
    )
    assert all(each["refresh"] == 2 and each["datasource"]["uid"] == "${datasource}" for each in variables)
    assert all(link["includeVars"] and link["keepTime"] and "placement" not in link for link in board["links"])
    assert all(len(each["query"]) <= 600 for each in variables)
    cells = set()
    assert (source["current"]["text"], source["current"]["value"]) == ("default", "default")
    for panel in panels_of(board):
        assert panel["title"] and panel["description"] and panel["fieldConfig"]["defaults"]["unit"]
        assert panel["datasource"]["uid"] == "${datasource}"
        assert panel["maxDataPoints"] == 300
        for target in panel["targets"]:
            assert len(target["expr"]) <= 600
            assert target["interval"] == "1m"
            assert set(re.findall(r"rate\([^\[]*\[([^]]*)]", target["expr"])) <= {"$__rate_interval"}
            assert set(re.findall(r"\$([a-z]+)", target["expr"])) <= {each["name"] for each in variables}
        x, y, width, height = (panel["gridPos"][key] for key in "xywh")
        own = {(column, row) for column in range(x, x + width) for row in range(y, y + height)}
        assert x + width <= 24 and not own & cells
        cells |= own
    assert set(re.findall(r"/d/([\w-]+)", json.dumps(board))) <= {each["uid"] for each in BOARDS.values()}


def test_the_fleet_opens_with_no_raw_series_read_over_time():
    """That is what keeps a month of a large fleet quick, and what benchmarks.fleet counts on."""
    *panels, raw = BOARDS["fleet"]["panels"]
    over_time = [
        target["expr"]
        for panel in panels_of({"panels": panels})
        for target in panel["targets"]
        if target["range"] or "$__range" in target["expr"]
    ]
    assert over_time and not any(re.search(r"(?<!:)gpuslice_", each) for each in over_time)
    assert raw["collapsed"] and ":gpuslice" not in json.dumps(raw)


def test_every_table_fits_a_laptops_screen():
    """At 1,366 pixels a column of the grid has 55. A name with no width of its own needs about 140, and a number 70."""
    for key, panel in ((key, panel) for key, panel in PANELS.items() if key[2] == "table"):
        own = {
            each["matcher"]["options"]: {part["id"]: part["value"] for part in each["properties"]}
            for each in panel["fieldConfig"]["overrides"]
        }
        needed = sum(each.get("custom.width", 140 if each["unit"] == "string" else 70) for each in own.values())
        assert needed <= 55 * panel["gridPos"]["w"] - 20, key
