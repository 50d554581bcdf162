"""Allocating claims from one node's devices as the scheduler does: in order, first fit, with backtracking."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from gpuslice.analysis.dra.inventory import Inventory
from gpuslice.analysis.dra.selectors import UnknowableError
from gpuslice.analysis.scheduling.matching import untolerated
from gpuslice.model.claims import AttributeRule, Capacity, ClaimSpec, DeviceKey, DeviceRequest, SliceDevice

_MOST_STEPS = 200_000

Taken = Mapping[DeviceKey, Counter[str] | None]
"""The capacity that is used of each device, or None for a device that is taken whole."""

_Picks = tuple[tuple[DeviceRequest, SliceDevice], ...]


@dataclass(frozen=True, slots=True)
class _Progress:
    taken: Taken
    picks: _Picks = ()
    """Of the claim in hand."""


def _granted(capacity: Capacity, asked: int | None) -> int | None:
    """What a request uses of a shareable device, or None if its policy refuses."""
    if asked is None:
        return capacity.value if capacity.default is None else capacity.default
    if capacity.choices:
        return min((choice for choice in capacity.choices if choice >= asked), default=None)
    if capacity.minimum is None:
        return asked
    above = max(0, asked - capacity.minimum)
    rounded = capacity.minimum + (-(-above // capacity.step) * capacity.step if capacity.step else above)
    return rounded if capacity.maximum is None or rounded <= capacity.maximum else None


class Allocator:
    """`matching` gives the node's devices that pass a request's selectors."""

    def __init__(
        self, inventory: Inventory, matching: Callable[[DeviceRequest], list[SliceDevice]], *, heed_taints: bool
    ) -> None:
        self._inventory = inventory
        self._matching = matching
        self._heed_taints = heed_taints
        self._steps = 0

    def allocate(self, claims: Sequence[ClaimSpec], taken: Taken) -> Taken | None:
        """What is taken once all these claims are allocated too, or None if they cannot be."""
        return next(self._claims(claims, taken), None)

    def _claims(self, claims: Sequence[ClaimSpec], taken: Taken) -> Iterator[Taken]:
        if not claims:
            yield taken
            return
        for progress in self._requests(claims[0], 0, _Progress(taken)):
            yield from self._claims(claims[1:], progress.taken)

    def _requests(self, claim: ClaimSpec, number: int, progress: _Progress) -> Iterator[_Progress]:
        if number == len(claim.requests):
            yield progress
            return
        for request in claim.requests[number]:
            devices = self._matching(request)
            count = max(1, len(devices)) if request.count is None else request.count
            usable = [device for device in devices if self._take(request, device, progress.taken) is not None]
            for further in self._devices(claim, request, usable, count, progress):
                yield from self._requests(claim, number + 1, further)

    def _devices(
        self, claim: ClaimSpec, request: DeviceRequest, devices: list[SliceDevice], count: int, progress: _Progress
    ) -> Iterator[_Progress]:
        if not count:
            yield progress
            return
        for place in range(len(devices) - count + 1):
            picks = (*progress.picks, (request, devices[place]))
            taken = self._take(request, devices[place], progress.taken)
            if taken is not None and all(_obeyed(rule, picks) for rule in claim.rules):
                yield from self._devices(claim, request, devices[place + 1 :], count - 1, _Progress(taken, picks))

    def _take(self, request: DeviceRequest, device: SliceDevice, taken: Taken) -> Taken | None:
        self._steps += 1
        if self._steps > _MOST_STEPS:
            raise UnknowableError("there are too many ways to allocate its claims for gpuslice to try them all")
        if self._heed_taints and untolerated(request.tolerations, device.taints):
            return None
        if any(name not in device.capacity or device.capacity[name].value < n for name, n in request.capacity.items()):
            return None
        if request.admin:
            return taken
        if device.key not in taken and not self._has_counters(device, taken):
            return None
        if not device.shareable:
            return None if device.key in taken else {**taken, device.key: None}
        if (before := taken.get(device.key, Counter())) is None:
            return None
        used = before.copy()
        for name, capacity in device.capacity.items():
            granted = _granted(capacity, request.capacity.get(name))
            used[name] += granted or 0
            if granted is None or used[name] > capacity.value:
                return None
        return {**taken, device.key: used}

    def _has_counters(self, device: SliceDevice, taken: Taken) -> bool:
        if not device.consumes:
            return True
        known, totals = self._inventory.devices, self._inventory.counters_of(device)
        others = [known[key].consumes for key in taken if key[:2] == device.key[:2] and key in known]
        return all(
            amount + sum(other.get(counter, 0) for other in others) <= totals.get(counter, 0)
            for counter, amount in device.consumes.items()
        )


def _obeyed(rule: AttributeRule, picks: _Picks) -> bool:
    values = [
        device.attributes.get(rule.attribute.removeprefix(f"{device.key.driver}/"))
        for request, device in picks
        if not rule.requests or request.name in rule.requests or request.name.partition("/")[0] in rule.requests
    ]
    return None not in values and len(set(values)) == (len(values) if rule.distinct else min(1, len(values)))
