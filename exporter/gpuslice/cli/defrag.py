"""`gpuslice defrag`."""

import time
from typing import TYPE_CHECKING, Annotated

import typer

from gpuslice.cli import options
from gpuslice.cli.output import print_json, print_table, say
from gpuslice.model.errors import GpusliceError

if TYPE_CHECKING:
    from gpuslice.analysis.defrag.advice import Advice

_NO_BUDGETS = (
    "The file has no PodDisruptionBudgets, so none was checked. To include them, save "
    "`kubectl get nodes,pods,pdb -A -o json`."
)


def defrag(
    pod: Annotated[str, typer.Argument(metavar="NS/POD", help="The pending pod.")],
    move_jobs: Annotated[bool, typer.Option("--move-jobs", help="Move pods of Jobs, which lose their work.")] = False,
    move_local_storage: Annotated[
        bool, typer.Option("--move-local-storage", help="Move pods with emptyDir or hostPath volumes.")
    ] = False,
    search_time: Annotated[float, options.duration("How long to search.", "800ms")] = 0.8,
    from_file: options.FromFile = None,
    output: options.Output = options.Format.TABLE,
    extra_resource: options.ExtraResource = None,
    dra_driver: options.DraDriver = None,
    kubeconfig: options.Kubeconfig = None,
    context: options.KubeContext = None,
    api_timeout: options.ApiTimeout = 30.0,
    config: options.Config = None,
) -> None:
    """Print the fewest pod moves that let a pending pod run. Changes nothing."""
    from gpuslice.analysis.defrag.advice import advise
    from gpuslice.analysis.defrag.eviction import EvictionRules, Permissions
    from gpuslice.analysis.scheduling.placement import Board
    from gpuslice.cli.objects import Objects
    from gpuslice.cli.pending import find_pending
    from gpuslice.present.steps import plan_steps
    from gpuslice.sources.kubernetes.kinds.budgets import BUDGETS

    objects = Objects(from_file, kubeconfig, context, api_timeout)
    resources = options.gpu_resources(extra_resource, dra_driver)
    board = Board(objects.cluster(resources, labels=True, also=pod), resources)
    pending = find_pending(board, pod)
    budgets = objects.list_all(BUDGETS, _refuse)
    rules = EvictionRules(budgets, Permissions(move_jobs, move_local_storage))
    started = time.process_time()  # On a busy machine the wall clock would cut the search short.
    advice = advise(board, pending, rules, lambda: (time.process_time() - started) / search_time)

    flags = [f"--{name}={value}" for name, value in (("kubeconfig", kubeconfig), ("context", context)) if value]
    steps = plan_steps(advice.plan, ["kubectl", *flags]) if advice.plan else []
    unchecked = bool(from_file) and not budgets
    _report(advice, steps, [*advice.notes, *[_NO_BUDGETS] * (unchecked and bool(advice.plan))], output)


def _refuse(problem: str) -> None:
    raise GpusliceError(f"{problem}; no plan is safe without that budget")


def _report(advice: "Advice", steps: list[str], notes: list[str], output: options.Format) -> None:
    blocker, plan, repartition = advice.blocker, advice.plan, advice.repartition
    moves = [
        {"namespace": move.pod.namespace, "pod": move.pod.name, "from": move.pod.node, "to": move.to}
        for move in (plan.moves if plan else ())
    ]
    stops = [{"namespace": pod.namespace, "pod": pod.name} for pod in (repartition.stops if repartition else ())]
    if output is options.Format.JSON:
        print_json(
            {
                "node": plan and plan.node,
                "moves": moves,
                "cause": blocker.cause,
                "detail": blocker.detail,
                "summary": advice.summary,
                "conclusive": advice.conclusive,
                "certain": plan and plan.certain,
                "repartition": repartition and {"node": repartition.node, "stops": stops},
                "steps": steps,
                "notes": notes,
            }
        )
        return
    say(f"{blocker.pod.ref}: {blocker.cause}. {blocker.detail}")
    say(advice.summary)
    if rows := moves or stops:
        say()
        print_table([key.upper() for key in rows[0]], (list(row.values()) for row in rows))
    for title, lines in (("Steps (nothing has been changed):", steps), ("Notes:", notes)):
        if lines:
            say()
            say(title)
            for line in lines:
                say(f"  {line}")
