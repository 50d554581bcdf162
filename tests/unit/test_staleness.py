"""An analysis that falls behind says so at every scrape, and then withdraws its numbers."""

import gzip
import threading

import pytest
import urllib3

from gpuslice.metrics.declare import Metric, Samples
from gpuslice.metrics.render import Renderer, render_once
from gpuslice.model.cluster import Change
from gpuslice.model.frozen import FrozenMap
from gpuslice.model.nodes import Node
from gpuslice.model.resources import GPU
from gpuslice.server.cluster import ClusterExporter, Settings
from gpuslice.server.refresh import Refresher
from gpuslice.server.web.http import Server
from tests.support.exporters import Scrape
from tests.support.feeds import Changes
from tests.support.waiting import eventually


class Stalling(Changes):
    def __init__(self):
        super().__init__()
        self.flowing = threading.Event()

    def changes(self):
        self.flowing.wait()
        return super().changes()


@pytest.mark.parametrize("encoding", ["gzip", "identity"])
def test_old_numbers_are_withdrawn_and_come_back(encoding):
    feed, refresher, stop = Stalling(), Refresher(stale_after=0.3), threading.Event()
    exporter, server = ClusterExporter(feed, Settings(), refresher.notify), Server("127.0.0.1", 0, refresher, None)

    def add_node(name):
        feed.waiting.append(Change(Node(name, FrozenMap({GPU: 8}), FrozenMap({GPU: 8})), True))
        refresher.notify()

    def scrape():
        headers = {"Accept-Encoding": encoding}
        body = urllib3.request("GET", f"{server.url}/metrics", headers=headers, decode_content=False).data
        return Scrape((gzip.decompress(body) if encoding == "gzip" else body).decode())

    add_node("a")
    feed.flowing.set()
    refresher.refresh(exporter)
    threading.Thread(target=refresher.run, args=(exporter, stop), daemon=True).start()
    threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
    try:
        eventually(lambda: (now := scrape()).value("pool_free_units") == 8 and now.value("analysis_age_seconds") == 0)
        feed.flowing.clear()
        add_node("b")
        eventually(lambda: scrape().value("analysis_age_seconds") > 0.4)
        late = scrape()
        assert not late.series("pool_free_units") and late.series("exporter_info") and late.series("build_info")
        assert b"withdrawn" in urllib3.request("GET", server.url).data
        feed.flowing.set()
        eventually(lambda: scrape().value("pool_free_units") == 16)
    finally:
        feed.flowing.set()
        stop.set()
        server.shutdown()


def test_no_analysis_begins_while_an_answer_is_being_made():
    answering, may_answer, order = threading.Event(), threading.Event(), []

    def clock():
        if threading.current_thread().name.startswith("api"):
            answering.set()
            may_answer.wait()
            order.append("answer")
        else:
            order.append("analysis")
        return 0

    exporter = ClusterExporter(Changes(), Settings(), lambda: None, clock=clock)
    threading.Thread(target=exporter.render().api, args=("/api/v1/why", ""), daemon=True).start()
    assert answering.wait(30)
    order.clear()
    (analysis := threading.Thread(target=exporter.render, daemon=True)).start()
    analysis.join(0.1)  # This gives one that does not wait the chance to come first.
    may_answer.set()
    analysis.join(30)
    assert order[:2] == ["answer", "analysis"]


def test_a_large_family_that_changes_in_part_reads_as_if_written_anew():
    metric, renderer = Metric("things", ("name",), "Things."), Renderer()
    for names, value in ((range(900), 1), (range(900), 2), (range(300, 1500), 2), (range(9), 3), (range(700), 1)):
        samples = Samples()
        for name in names:
            samples.add(metric, value if name % 7 == 0 else 0, f'line\n"{name}')
        text = renderer.render(samples)
        assert text == render_once(samples)
        assert Scrape(text.decode()).by("things", "name") == {key[0]: n for key, n in samples.by_metric[metric].items()}
