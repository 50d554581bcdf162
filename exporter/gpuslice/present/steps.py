"""A plan as shell commands. Every name is quoted."""

import json
import shlex
from collections.abc import Sequence
from urllib.parse import quote

from gpuslice.analysis.defrag.search import Plan
from gpuslice.model.pods import Pod

_TIMEOUT = "--timeout=15m"
_OWN_TO_ONE_POD = ("pod-name", "pod-index", "job-completion-index")


def plan_steps(plan: Plan, kubectl: Sequence[str]) -> list[str]:
    def command(*arguments: str) -> str:
        return shlex.join([*kubectl, *arguments])

    steps = [command("cordon", f"node/{plan.node}")]
    for pod in (move.pod for move in plan.moves):
        namespace = f"--namespace={pod.namespace}"
        eviction = json.dumps({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod.name}})
        path = f"/api/v1/namespaces/{quote(pod.namespace, safe='')}/pods/{quote(pod.name, safe='')}/eviction"
        # A StatefulSet's replacement has the same name, so the old pod is picked out by its node too.
        old_pod = f"--field-selector=metadata.name={pod.name},spec.nodeName={plan.node}"
        steps += [
            f"printf %s {shlex.quote(eviction)} | {command('create', '--raw', path, '-f', '-')}",
            command("wait", namespace, "pod", old_pod, "--for=delete", _TIMEOUT),
            command(*_await_replacement(pod), namespace, _TIMEOUT),
        ]
    return [*steps, command("uncordon", f"node/{plan.node}")]


def _await_replacement(pod: Pod) -> list[str]:
    if pod.workload and pod.workload.kind in ("Deployment", "StatefulSet"):
        return ["rollout", "status", f"{pod.workload.kind.lower()}/{pod.workload.name}"]
    labels = ",".join(
        f"{key}={value}" for key, value in sorted(pod.labels.items()) if not key.endswith(_OWN_TO_ONE_POD)
    )
    unfinished = "--field-selector=status.phase!=Succeeded,status.phase!=Failed"
    return ["wait", "pod", f"--selector={labels}", unfinished, "--for=create", "--for=condition=Ready"]
