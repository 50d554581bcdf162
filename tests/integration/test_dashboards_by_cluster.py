"""Every panel, with two clusters under a label of the user's choice, and in a time range that ends later."""

import json
import re
import time

import pytest

from tests.support.chart import render, rules_of
from tests.support.dashboards import BOARDS, interpolate, label_variables, panels_of, variable_queries
from tests.support.history import write_history
from tests.support.monitoring import Prometheus, backfill_records, calm_moment, demo_history, make_blocks, with_labels

END = int(time.time()) // 300 * 300
TIMES = range(END - 1500, END + 1, 60)


@pytest.fixture(scope="module")
def by_site():
    maps = [each["data"] for each in render("clusterLabel=site") if each["kind"] == "ConfigMap"]
    return {
        name.removeprefix("gpuslice-").removesuffix(".json"): json.loads(text)
        for [(name, text)] in map(dict.items, maps)
    }


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    """One has a cluster with no label. The other has it as `east`, beside a `west` with the same names."""
    history = demo_history([calm_moment() + at - END for at in TIMES])

    def lines(scale=1, **target):
        for series in history[-1]:
            name, factor = with_labels(series, **target), 1 if "_info" in series else scale
            own = ((at, samples[series]) for at, samples in zip(TIMES, history, strict=True) if series in samples)
            yield "".join(f"{name} {float(value) * factor} {at}\n" for at, value in own)

    alone, both = tmp_path_factory.mktemp("alone"), tmp_path_factory.mktemp("both")
    write_history(alone, lines(job="a"))
    write_history(both, lines(site="east"), lines(3, site="west"))
    for folder, rules in ((alone, None), (both, rules_of("clusterLabel=site"))):
        make_blocks(folder)
        backfill_records(folder, END - 300, END, rules=rules)
    with Prometheus(alone) as one, Prometheus(both) as two:
        yield one, two


def queries(board):
    asked = {
        (panel["id"], panel["title"], each["refId"]): each["expr"]
        for panel in panels_of(board)
        for each in panel["targets"]
    }
    listed = {name: f"group by ({label}) ({series})" for name, (series, label) in label_variables(board).items()}
    return asked | variable_queries(board) | {name: query for name, query in listed.items() if "{" in query}


def answer(server, query, at=END, **chosen):
    rows = server.query(interpolate(query, **chosen), time=at)
    return {frozenset(item for item in labels.items() if item != ("site", "east")): value for labels, value in rows}


@pytest.mark.parametrize("name", BOARDS)
def test_the_label_is_replaced_everywhere_and_nothing_else_is(by_site, name):
    changed = json.dumps(by_site[name], sort_keys=True)
    assert json.loads(re.sub(r"\bsite\b", "cluster", changed)) == BOARDS[name]
    assert "label_values(gpuslice_build_info, site)" in changed
    for panel in panels_of(by_site[name]):
        assert not re.search(r"\bsite\b", panel["title"] + panel["description"])
        code = json.dumps([panel["targets"], panel.get("transformations"), panel["fieldConfig"]])
        assert not re.search(r'(?<![$={])(?<!=\\")\bcluster\b(?!:gpuslice| exporter)|{cluster[^:]', code), panel[
            "title"
        ]


@pytest.mark.parametrize("name", BOARDS)
def test_a_chosen_cluster_reads_as_if_it_were_alone(servers, by_site, name):
    one, two = servers
    usual = queries(BOARDS[name])
    for key, query in queries(by_site[name]).items():
        alone = answer(one, usual[key])
        chosen = answer(two, query, cluster="east")
        if query.startswith("topk"):  # Ties are broken by chance.
            alone, chosen = sorted(alone.values()), sorted(chosen.values())
        assert chosen == pytest.approx(alone, nan_ok=True), key
        assert answer(two, query) or not alone, key


@pytest.mark.parametrize("name", BOARDS)
def test_each_row_of_a_table_is_known_by_the_labels_that_it_is_grouped_by(servers, by_site, name):
    for panel in panels_of(by_site[name]):
        steps = [step["id"] for step in panel.get("transformations", ())]
        if "merge" in steps:
            assert steps[:2] == ["groupBy", "merge"]  # The first drops the frames of empty answers.
            fields = panel["transformations"][0]["options"]["fields"]
            keys = [field for field in fields if fields[field]["operation"] == "groupby"]
            for target in panel["targets"]:
                rows = [tuple(map(own.get, keys)) for own, _ in servers[1].query(interpolate(target["expr"]), time=END)]
                assert len(set(rows)) == len(rows) and all(map(any, rows)), (panel["title"], target["refId"])


@pytest.mark.parametrize("name", BOARDS)
def test_a_range_that_ends_in_the_future_loses_nothing(servers, name):
    """That is so for "Today" and "This month". A panel with its own range asks about the present instead."""
    for panel in (each for each in panels_of(BOARDS[name]) if "timeFrom" not in each):
        for target in (each for each in panel["targets"] if not each["range"]):
            later = answer(servers[0], target["expr"], END + 3 * 3600, __range="4h")
            assert len(later) >= len(answer(servers[0], target["expr"])), (panel["title"], target["refId"])
