"""Labels against selectors, and taints against tolerations."""

import re
from collections.abc import Iterable, Mapping

from gpuslice.model.nodes import Node, Taint
from gpuslice.model.pods import Constraints, Toleration
from gpuslice.model.selectors import Requirement, Selector

CORDON = Taint("node.kubernetes.io/unschedulable")
_NOT_READY = Taint("node.kubernetes.io/not-ready")
_READINESS_KEYS = {_NOT_READY.key, "node.kubernetes.io/unreachable"}
_PRESSURES = {
    "node.kubernetes.io/disk-pressure": "under disk pressure: free its disk",
    "node.kubernetes.io/memory-pressure": "under memory pressure: free its memory",
    "node.kubernetes.io/pid-pressure": "short of process ids: end some processes",
    "node.kubernetes.io/network-unavailable": "without a network: check its network plugin",
}
"""Kubernetes sets these from the node's conditions, so they are to be mended and not tolerated."""
_STATE_KEYS = {CORDON.key, *_READINESS_KEYS, *_PRESSURES}
_INTEGER = re.compile(r"[+-]?[0-9]{1,18}")


def _compares(operator: str, value: str, bound: str) -> bool:
    if not (_INTEGER.fullmatch(value) and _INTEGER.fullmatch(bound)):
        return False
    return int(value) > int(bound) if operator == "Gt" else int(value) < int(bound)


def satisfies(labels: Mapping[str, str], requirement: Requirement) -> bool:
    value, values = labels.get(requirement.key), requirement.values
    match requirement.operator:
        case "In":
            return value in values
        case "NotIn":
            return value not in values
        case "Exists":
            return value is not None
        case "DoesNotExist":
            return value is None
        case "Gt" | "Lt":
            return value is not None and len(values) == 1 and _compares(requirement.operator, value, values[0])
    return False


def selects(selector: Selector, labels: Mapping[str, str]) -> bool:
    return selector is not None and all(satisfies(labels, requirement) for requirement in selector)


def _tolerates(toleration: Toleration, taint: Taint) -> bool:
    if toleration.effect not in ("", taint.effect) or toleration.key not in ("", taint.key):
        return False
    if toleration.operator in ("Gt", "Lt"):
        return _compares(toleration.operator, taint.value, toleration.value)
    return toleration.operator == "Exists" or toleration.value == taint.value


def untolerated(tolerations: tuple[Toleration, ...], taints: Iterable[Taint]) -> list[Taint]:
    return [
        taint
        for taint in taints
        if taint.effect in ("NoSchedule", "NoExecute") and not any(_tolerates(each, taint) for each in tolerations)
    ]


def tells_state(taint: Taint) -> bool:
    return taint.removal or taint.key in _STATE_KEYS


def barring_taints(constraints: Constraints, node: Node) -> list[Taint]:
    """The taints that keep the pod off, those for cordon, readiness, pressure and removal aside."""
    if not node.taints:
        return []
    return untolerated(constraints.tolerations, (taint for taint in node.taints if not tells_state(taint)))


def is_available(node: Node, constraints: Constraints = Constraints()) -> bool:  # noqa: B008
    """Ready and not cordoned, or the pod tolerates the taints that say otherwise."""
    if node.ready and not node.cordoned and not node.taints:
        return True
    taints = [taint for taint in node.taints if tells_state(taint)]
    if node.cordoned:
        taints.append(CORDON)
    if not node.ready and not any(taint.key in _READINESS_KEYS for taint in taints):
        taints.append(_NOT_READY)  # The node controller is about to add it.
    return not untolerated(constraints.tolerations, taints)


def ignores_cordon(constraints: Constraints) -> bool:
    return not untolerated(constraints.tolerations, [CORDON])


def node_state(node: Node) -> str:
    if not node.ready:
        return "not_ready"
    if node.taints and any(taint.removal for taint in node.taints):
        return "removing"
    if is_available(node):
        return "available"
    return "under_pressure" if pressure_on(node) and not node.cordoned else "cordoned"


def pressure_on(node: Node) -> str:
    """What it suffers from, and the mend."""
    return next((_PRESSURES[taint.key] for taint in node.taints if taint.key in _PRESSURES), "")
