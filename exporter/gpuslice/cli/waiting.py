"""`gpuslice why`, for work that is not running."""

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from gpuslice.causes.named import find_named
from gpuslice.causes.unknown_kinds import with_unknown_work
from gpuslice.causes.waits import Waits, find_waits
from gpuslice.cli.objects import Objects
from gpuslice.cli.output import warn
from gpuslice.cli.pending import ambiguous, check_pending, split_name, suggestion
from gpuslice.cluster.scope import Scope
from gpuslice.cluster.state import ClusterState
from gpuslice.model.cluster import Cluster
from gpuslice.model.errors import GpusliceError, Reason, SourceError
from gpuslice.model.jobs import Job
from gpuslice.model.pods import Pod
from gpuslice.model.resources import GpuResources
from gpuslice.present.named import describe_named
from gpuslice.present.why import describe_refusal, describe_waits
from gpuslice.sources.kubernetes.files.dump import Dump
from gpuslice.sources.kubernetes.owners import read_owners
from gpuslice.sources.kubernetes.unknown_kinds import read_unknown_work
from gpuslice.wording import some


def explain_waiting(objects: Objects, resources: GpuResources, name: str, scope: Scope) -> dict[str, Any]:
    state = ClusterState(_read(objects, resources, name, scope), resources)
    waits, now = find_waits(state), _moment(objects, state)
    namespace, short = split_name(name) if name else (scope.namespace, "")
    is_pod = any(ref.name == short and namespace in ("", ref.namespace) for ref in state.of(Pod))
    # Passthrough and other makers' names are not counted, but work that asks for one is GPU work all the same.
    any_gpu = replace(resources, extra=resources.extra.union(waits.uncounted.resources))
    unknown, unseen = ([], []) if is_pod else read_unknown_work(objects.source, state, any_gpu, namespace)
    needs_owners = unknown or (name and not is_pod)
    owners, unread = read_owners(objects.source, namespace, state.of(Pod).values()) if needs_owners else ([], [])
    waits = replace(waits, unread=(*waits.unread, *unseen))
    if unknown:
        waits = with_unknown_work(state, waits, unknown, owners)
    if not name:
        return describe_waits(waits.within(scope), now)
    cluster = state.snapshot(Job)
    found = find_named(waits, replace(cluster, others=(*cluster.others, *owners)), resources, namespace, short)
    if not found:
        raise _not_found(name, waits, unread)
    if len(found) > 1:
        raise ambiguous(name, [each.subject.namespace for each in found])
    [named] = found
    if is_pod and named.pods[0].refusal:
        return describe_refusal(state, named.pods[0])
    answer = describe_named(named, now)
    if is_pod and not answer["stuck"] and not (named.pods[0].eviction and answer["jobs"]):
        check_pending(state, named.pods[0])
    return answer


def _moment(objects: Objects, state: ClusterState) -> float:
    """A saved cluster is judged as of its saving, or every pod that was just starting would read as stuck by now.

    A file that is dated before one of its pods was made has lost its date.
    """
    now = time.time()
    saved = objects.source.saved_at if isinstance(objects.source, Dump) else now
    return saved if max((pod.created or 0 for pod in state.of(Pod).values()), default=0) < saved < now else now


def _not_found(name: str, waits: Waits, unread: Sequence[str]) -> GpusliceError:
    pods = [each.pod.ref for each in waits.pending_pods] + [each.pod.ref for each in waits.unsettled]
    names = [*map(str, pods), *(f"{each.job.namespace}/{each.job.name}" for each in waits.jobs)]
    unseen = f" ({some(unread)} could not be read)" if unread else ""
    return GpusliceError(
        f"there is no pod {name}, nor a workload of that name among the objects that were read{unseen}; "
        f"{suggestion(name, names)}"
    )


def _read(objects: Objects, resources: GpuResources, name: str, scope: Scope) -> Cluster:
    """An account that may not see the whole cluster still learns what its own namespace tells."""
    try:
        return objects.cluster(resources, rules=True, jobs=True, also=name, not_running=True)
    except SourceError as error:
        if error.reason is not Reason.FORBIDDEN:
            raise
        namespace = name.rpartition("/")[0] or scope.namespace or objects.namespace
        try:
            cluster = objects.one_namespace(namespace)
        except SourceError:
            raise SourceError(
                f"{error}; or name a namespace whose pods it may list with -n, which {namespace} is not; "
                "or ask the cluster exporter with --server URL",
                error.reason,
            ) from None
    warn(
        f"this account may not list all nodes and pods, so only the namespace {namespace} was read, and gpuslice "
        "cannot see what is free; for the full answer, ask the cluster exporter with --server URL"
    )
    return cluster
