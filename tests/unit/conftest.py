"""Asking about a cluster that a test gives as objects."""

import json
import time

import pytest

from gpuslice.cli.objects import Objects
from gpuslice.cluster.state import ClusterState
from gpuslice.integrations import INTEGRATIONS
from gpuslice.metrics.declare import Samples
from gpuslice.metrics.jobs import collect_jobs
from gpuslice.metrics.pending import collect_pending
from gpuslice.metrics.pools import collect_pools
from gpuslice.metrics.render import render_once
from gpuslice.model.resources import GpuResources
from gpuslice.overview.cluster_report import analyse_state
from tests.support.exporters import Scrape
from tests.support.in_process import answer
from tests.support.objects import listing, node
from tests.support.saved import Saved


@pytest.fixture
def saved(tmp_path):
    return lambda *items: Saved.of(tmp_path, node("a"), *items)


@pytest.fixture
def why(tmp_path):
    def why(*items, name=()):
        (tmp_path / "dump").write_text(json.dumps(listing(*items)))
        return answer("why", *name, "--from-file", tmp_path / "dump")

    return why


@pytest.fixture
def scrape(tmp_path):
    def scrape(*items, batch=()):
        (tmp_path / "dump").write_text(json.dumps(listing(*items)))
        cluster = Objects([str(tmp_path / "dump")], None, None, 1).cluster(
            GpuResources(INTEGRATIONS), rules=True, jobs=True
        )
        report, samples = analyse_state(ClusterState(cluster, GpuResources(INTEGRATIONS)), None), Samples()
        collect_pending(samples, report.pending_pods, time.time(), batch)
        collect_jobs(samples, report.jobs, time.time())
        collect_pools(samples, report)
        return Scrape(render_once(samples).decode())

    return scrape
