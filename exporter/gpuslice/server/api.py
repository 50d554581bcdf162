"""The routes under /api/v1/, which give the JSON of `usage` and `why`. No request can make them cost more."""

import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from http import HTTPStatus
from typing import Any
from urllib.parse import parse_qsl

import msgspec

from gpuslice.causes.named import find_named
from gpuslice.causes.waits import Waits
from gpuslice.cluster.pools import Demand
from gpuslice.cluster.scope import Scope
from gpuslice.cluster.uncounted import Uncounted, find_uncounted
from gpuslice.model.cluster import Cluster
from gpuslice.model.frozen import frozen
from gpuslice.model.resources import GpuResources
from gpuslice.model.selectors import parse_selector
from gpuslice.overview.totals import add_up
from gpuslice.overview.usage import ClusterUsage, count_cluster
from gpuslice.present.named import describe_named
from gpuslice.present.usage import describe_usage
from gpuslice.present.why import describe_waits
from gpuslice.server.refresh import BUSY
from gpuslice.sources.kubernetes.reader import failed_job_kinds

_MOST_WAITING = 4
_USAGE_LIFE = 5.0
"""Counting all pods is the costly part, so one count serves for this many seconds."""
_PARAMETERS = {"namespace", "node", "selector", "name"}


@frozen
class ClusterSnapshot:
    """What the routes answer from. Nothing in it changes, so any thread may read it."""

    cluster: Cluster
    waits: Waits
    demands: Sequence[Demand]


class Api:
    def __init__(
        self, resources: GpuResources, pool_label: str | None, clock: Callable[[], float], *, simulated: bool
    ) -> None:
        self._resources, self._pool_label, self._clock = resources, pool_label, clock
        self._marks = {"simulated": True} if simulated else {}
        self._places = threading.Semaphore(_MOST_WAITING)
        # The C library keeps freed memory for the thread that used it, so a lock would cost an answer for each thread.
        self._worker = ThreadPoolExecutor(1, "api")
        self._counted: tuple[float, Cluster, ClusterUsage, Uncounted] | None = None
        self._rested_at = 0.0
        self._at_work = threading.Lock()

    def let_finish(self) -> None:
        """Wait for the answer that is being made. Two threads that take turns at the interpreter both end late."""
        with self._at_work:
            pass

    def answer(self, moment: ClusterSnapshot | None, path: str, query: str) -> tuple[HTTPStatus, bytes]:
        try:
            asked = dict(parse_qsl(query, max_num_fields=len(_PARAMETERS)))
            if unknown := asked.keys() - _PARAMETERS:
                raise ValueError(f"{min(unknown)!r} is no parameter; there are {', '.join(sorted(_PARAMETERS))}")
            scope = Scope(asked.get("namespace", ""), asked.get("node", ""), parse_selector(asked.get("selector", "")))
        except ValueError as error:
            return refusal(HTTPStatus.BAD_REQUEST, str(error))
        if moment is None:
            return refusal(HTTPStatus.SERVICE_UNAVAILABLE, "it has no current view of the cluster; see its log")
        if not self._places.acquire(blocking=False):
            return refusal(HTTPStatus.TOO_MANY_REQUESTS, BUSY)
        try:
            return HTTPStatus.OK, self._worker.submit(self._encode, moment, path, scope, asked.get("name", "")).result()
        finally:
            self._places.release()

    def _encode(self, moment: ClusterSnapshot, path: str, scope: Scope, name: str) -> bytes:
        # Resting as long as the last answer took leaves at least half of the time to the analysis.
        time.sleep(max(0, self._rested_at - time.monotonic()))
        started = time.thread_time()
        with self._at_work:
            found = self._usage(moment, scope) if path.endswith("/usage") else self._why(moment, scope, name)
            body = msgspec.json.encode({**found, **self._marks})
        self._rested_at = time.monotonic() + time.thread_time() - started
        return body

    def _usage(self, moment: ClusterSnapshot, scope: Scope) -> Mapping[str, Any]:
        if self._counted is None or (self._counted[1] is not moment.cluster and time.monotonic() > self._counted[0]):
            cluster, resources, self._counted = moment.cluster, self._resources, None
            usage = count_cluster(cluster, resources, moment.demands)
            uncounted = find_uncounted(cluster.nodes, cluster.pods, resources)
            self._counted = time.monotonic() + _USAGE_LIFE, cluster, usage, uncounted
        _, _, usage, uncounted = self._counted
        return describe_usage(
            add_up(usage, scope, self._pool_label, queued_is_known=not failed_job_kinds(moment.cluster.others)),
            uncounted,
        )

    def _why(self, moment: ClusterSnapshot, scope: Scope, name: str) -> Mapping[str, Any]:
        now = self._clock()
        if not name:
            return describe_waits(moment.waits.within(scope), now)
        found = find_named(moment.waits, moment.cluster, self._resources, scope.namespace, name)
        answers = [describe_named(each, now) for each in found]
        if len(answers) == 1:
            return answers[0]
        return {key: [row for each in answers for row in each[key]] for key in ("pods", "jobs", "stuck")}


def refusal(status: HTTPStatus, text: str) -> tuple[HTTPStatus, bytes]:
    return status, msgspec.json.encode({"error": text})
