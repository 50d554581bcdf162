"""Which pods may be moved."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from gpuslice.analysis.scheduling.matching import ignores_cordon, satisfies
from gpuslice.model.budgets import DisruptionBudget
from gpuslice.model.pods import Pod


@dataclass(frozen=True, slots=True)
class Permissions:
    jobs: bool = False
    local_storage: bool = False


class EvictionRules:
    def __init__(self, budgets: Iterable[DisruptionBudget], permissions: Permissions) -> None:
        self._permissions = permissions
        self._budgets: dict[str, list[DisruptionBudget]] = defaultdict(list)
        for budget in budgets:
            self._budgets[budget.namespace].append(budget)

    def budgets(self, pod: Pod) -> tuple[DisruptionBudget, ...]:
        return tuple(
            budget
            for budget in self._budgets.get(pod.namespace, ())
            if budget.selector is not None and all(satisfies(pod.labels, each) for each in budget.selector)
        )

    def objection(self, pod: Pod) -> str | None:
        """Why the pod must stay, if it must."""
        kind, budgets = pod.controller.kind if pod.controller else None, self.budgets(pod)
        objections = (
            (kind is None, "no controller would make it again"),
            (kind == "DaemonSet", "it belongs to a DaemonSet"),
            (kind == "Node", "it is a static pod"),
            (pod.deleting, "it is terminating already"),
            (bool(pod.claims), "it has resource claims, which defrag does not place"),
            (pod.pinned, "it is marked not safe to evict"),
            (len(budgets) > 1, "the Eviction API refuses a pod under several PodDisruptionBudgets"),
            (any(budget.allowed < 1 for budget in budgets), "its PodDisruptionBudget allows no disruption"),
            (ignores_cordon(pod.spec.constraints), "it tolerates the cordon, so it could come back"),
            (kind == "Job" and not self._permissions.jobs, "it belongs to a Job (see --move-jobs)"),
            (
                pod.spec.local_storage and not self._permissions.local_storage,
                "it has local storage (see --move-local-storage)",
            ),
        )
        return next((objection for applies, objection in objections if applies), None)
