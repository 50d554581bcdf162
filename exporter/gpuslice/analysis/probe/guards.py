"""Whether the probe may touch a device: one pure state machine."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from enum import Enum

from gpuslice.model.frozen import EMPTY
from gpuslice.model.probe import Mode, Policy, State

_SETTLED_WITHIN = 16 * 2**20


@dataclass(frozen=True, slots=True)
class Conditions:
    """One reading of a device. The probe's own process and memory are left out."""

    time_sliced: bool = False
    tenants: int = 0
    members: frozenset[Hashable] = frozenset()
    """Its processes and holders, to notice when one comes or goes."""
    tenant_memory: Mapping[int, int] | None = None
    """By process, if the driver tells it for all."""
    occupied: bool = False
    """Another process has a context, or may have one."""
    free_memory: int | None = None
    integrated: bool = False
    mps: bool = False
    exclusive: bool = False
    paused: bool = False
    partitioned: bool = False
    switched_off: bool = False
    """The user left it out, or disabled the source that the guards need for it."""
    readable: bool = True
    """The driver answered just now, so the fields above can be trusted."""
    needs_recovery: bool = False


@dataclass(frozen=True, slots=True)
class History:
    members: frozenset[Hashable] | None = None
    members_since: float = 0.0
    memory: Mapping[int, int] | None = EMPTY
    memory_since: float = 0.0


class Action(Enum):
    PROBE = "make a context if there is none, and launch"
    HOLD = "keep a context if there is one, and launch nothing"
    DROP = "end the worker"


@dataclass(frozen=True, slots=True)
class Verdict:
    state: State
    action: Action


def judge(
    history: History, seen: Conditions, policy: Policy, now: float, *, worker_available: bool
) -> tuple[History, Verdict]:
    history = _remember(history, seen, now)
    state = _state(history, seen, policy, now, worker_available)
    if state is State.PROBING:
        return history, Verdict(state, Action.PROBE)
    # Dropping a context makes free memory rise, which aborts a vLLM that is starting. So it stays while others do.
    harmful = policy.mode is Mode.OFF or seen.mps or seen.exclusive or seen.partitioned
    return history, Verdict(state, Action.DROP if harmful or not seen.occupied else Action.HOLD)


def _remember(history: History, seen: Conditions, now: float) -> History:
    if not seen.readable:
        return History()
    if seen.members != history.members:
        return History(seen.members, now, seen.tenant_memory, now)
    # Comparing with the start of the quiet spell, not the last reading, catches slow growth too.
    if _steady(history.memory, seen.tenant_memory):
        return history
    return History(history.members, history.members_since, seen.tenant_memory, now)


def _steady(before: Mapping[int, int] | None, after: Mapping[int, int] | None) -> bool:
    if before is None or after is None or before.keys() != after.keys():
        return False
    return all(abs(after[pid] - before[pid]) <= _SETTLED_WITHIN for pid in after)


def _state(history: History, seen: Conditions, policy: Policy, now: float, worker_available: bool) -> State:
    auto = policy.mode is Mode.AUTO
    floor = policy.min_free_integrated if seen.integrated else policy.min_free
    settled = seen.tenant_memory is not None and now - history.memory_since >= policy.settle
    starting = bool(seen.members) and not settled and now - history.members_since < policy.patience
    reasons = (
        (policy.mode is Mode.OFF or seen.switched_off, State.OFF),
        (seen.mps, State.MPS),
        (seen.exclusive, State.EXCLUSIVE),
        (seen.paused, State.PAUSED),
        (seen.partitioned or (auto and not seen.time_sliced), State.NOT_SHARED),
        (auto and seen.tenants < 2, State.NO_RIVALS),
        (seen.needs_recovery, State.NEEDS_RECOVERY),
        (not seen.readable or seen.free_memory is None, State.FAILED),
        ((seen.free_memory or 0) < floor, State.LOW_MEMORY),
        (starting, State.TENANT_STARTING),
        (not worker_available, State.WORKER_LIMIT),
    )
    return next((state for applies, state in reasons if applies), State.PROBING)
