"""Every dashboard query, on a real Prometheus that scrapes the demo."""

import itertools
import json
import re
import time

import pytest
import yaml

from gpuslice.demo.fleet import Fleet
from gpuslice.metrics.declare import PREFIX
from tests.support.exporters import Exporter
from tests.support.monitoring import RULES, Prometheus, backfill, demo_history, job
from tests.support.processes import shifted_clock
from tests.support.programs import ROOT
from tests.support.waiting import eventually
from tools.reference import metric_groups

BOARDS = {
    path.stem.removeprefix("gpuslice-"): json.loads(path.read_text()) for path in sorted(ROOT.glob("dashboards/*.json"))
}
PANELS = {(name, panel["title"], panel["type"]): panel for name, board in BOARDS.items() for panel in board["panels"]}
EVERYTHING = {"cluster": ".*", "pool": ".*", "namespace": ".*", "node": ".*", "__range": "1h", "__rate_interval": "15m"}
OWN_POD = {"namespace": "monitoring", "pod": "gpuslice-x"}


def interpolate(expression, **chosen):
    return re.sub(r"\$([a-z_]+)", lambda match: (EVERYTHING | chosen)[match[1]], expression)


def _calm_moment():
    """The demo moves with the clock. From this time, no pod comes or goes for ten minutes."""
    fleet = Fleet(1, 0)
    starts = itertools.count(1_800_000_000, 20)
    return next(at for at in starts if len({fleet.cluster(at + later).pods for later in range(0, 601, 20)}) == 1)


@pytest.fixture(scope="module", params=["plain", "relabelled"])
def prometheus(request, tmp_path_factory):
    """`relabelled` has a cluster label, the exporter's own pod and namespace (case 20), and two exporters at once."""
    folder, labels = (
        tmp_path_factory.mktemp("prometheus"),
        {} if request.param == "plain" else {"cluster": "c", **OWN_POD},
    )
    now = int(time.time())
    shift = _calm_moment() - now
    clock = shifted_clock(folder, shift)
    demos = [Exporter(["demo"], folder / f"{n}.log", clock) for n in range(1 + bool(labels))]
    # History has no staleness markers, so it ends before Prometheus's five minutes of looking back begin.
    times = list(range(now - 4505, now - 300, 120))
    targets = [{"job": "gpuslice", "instance": demo.url.partition("://")[2], **labels} for demo in demos]
    backfill(folder, times, demo_history([each + shift for each in times]), targets)
    with Prometheus(folder, [job(*demos, labels=labels)]) as server:
        eventually(lambda: [value for _, value in server.query("up")] == [1] * len(demos))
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
    def options(board, name):
        [query] = [each["query"] for each in BOARDS[board]["templating"]["list"] if each["name"] == name]
        return {
            labels.get(name)
            for labels, _ in prometheus.query(interpolate(re.fullmatch(r"query_result\((.*)\)", query)[1]))
        }

    assert {"research", "serving"} <= options("teams", "namespace") and "monitoring" not in options(
        "teams", "namespace"
    )
    assert "mig-0" in options("node", "node") and "NVIDIA-A10" in options("fragmentation", "pool")


def test_the_fleets_headline(prometheus):
    cards = (
        24 + 8 + 4 + 4 + 1 + 1 + 1 + 12 / 7 + 6 / 7
    )  # H100, A10, L4, L40, L40S, vGPU, Orin, and the carved part of three MIG cards
    states = {
        name: figure(prometheus, "fleet", name)
        for name in ("Busy", "Unmeasured", "Held idle", "Stranded", "Unavailable", "Free")
    }
    assert figure(prometheus, "fleet", "Physical GPUs") == pytest.approx(cards) == sum(states.values())
    assert (states["Held idle"], states["Unavailable"]) == (2, 5)
    assert states["Unmeasured"] == pytest.approx(1 + 1 + 7 / 7)  # the Orin, the lost card, and MIG on A100
    assert states["Stranded"] == pytest.approx(3.7, abs=0.15)
    ways = {labels["way"]: value for labels, value in ask(prometheus, "fleet", "By way of sharing", "table")}
    assert ways == pytest.approx({"whole": 33, "time-slicing": 5, "MPS": 1, "DRA": 4, "MIG": 18 / 7})


def test_the_other_headlines(prometheus):
    titles = ("Pending GPU pods", "Blocked by fragmentation", "Blocked by MIG, CPU or memory")
    assert [figure(prometheus, "fragmentation", title) for title in titles] == [6, 1, 2]
    assert [figure(prometheus, "node", title, node="train-0") for title in ("Cards", "Tenants")] == [8, 3]
    assert figure(prometheus, "node", "Worst slowdown", node="edge-0") == pytest.approx(4.07, abs=0.05)
    assert figure(prometheus, "node", "Memory used", node="mps-0") == pytest.approx(21 / 48, abs=0.01)
    held = 12 + 3 / 7
    assert figure(prometheus, "teams", "GPUs held now", namespace="research") == pytest.approx(held)
    assert figure(prometheus, "teams", "GPU-hours held", namespace="research") == pytest.approx(held, rel=0.09)
    assert figure(prometheus, "teams", "Used, where measured", namespace="research") == pytest.approx(0.95, abs=0.04)
    idlest = max(ask(prometheus, "teams", "The idlest holders", "table", namespace="notebooks"), key=lambda row: row[1])
    assert idlest[0]["pod"].startswith("jupyter")


def test_with_the_probe_off_only_its_own_panels_are_empty(prometheus):
    empty = set()
    for (board, title, _), panel in PANELS.items():
        expressions = (interpolate(target["expr"]) for target in panel["targets"])
        if not any(prometheus.query(re.sub(r"gpuslice_probe_(?!state)", "absent_", each)) for each in expressions):
            empty.add((board, title))
            assert "not probed" in panel["fieldConfig"]["defaults"]["noValue"].lower()
    assert empty == {("node", title) for title in ("Worst slowdown", "Slowdown", "Longest wait")}


def _expressions():
    rules = [rule["expr"] for group in yaml.safe_load(RULES.read_text())["groups"] for rule in group["rules"]]
    return rules + [target["expr"] for panel in PANELS.values() for target in panel["targets"]]


def test_every_metric_and_label_in_rules_and_panels_exists():
    declared = {}
    for metric in (metric for group in metric_groups().values() for metric in group):
        parts = ("_sum", "_count") if metric.kind in ("summary", "histogram") else ("",)
        declared |= {PREFIX + metric.name + part: {*metric.labels, "cluster", "exported_namespace"} for part in parts}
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
    } == recorded - {None}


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
    cells = set()
    for panel in board["panels"]:
        assert panel["title"] and panel["description"] and panel["fieldConfig"]["defaults"]["unit"]
        assert panel["datasource"]["uid"] == "${datasource}"
        for target in panel["targets"]:
            assert set(re.findall(r"rate\([^\[]*\[([^]]*)]", target["expr"])) <= {"$__rate_interval"}
            assert set(re.findall(r"\$([a-z]+)", target["expr"])) <= {each["name"] for each in variables}
        x, y, width, height = (panel["gridPos"][key] for key in "xywh")
        own = {(column, row) for column in range(x, x + width) for row in range(y, y + height)}
        assert x + width <= 24 and not own & cells
        cells |= own
    assert set(re.findall(r"/d/([\w-]+)", json.dumps(board))) <= {each["uid"] for each in BOARDS.values()}
