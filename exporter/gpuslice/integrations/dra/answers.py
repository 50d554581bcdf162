"""What one node can do for a pod's claims. Nodes of one make and in one state are searched once."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache

from gpuslice.cluster.work import NODE_SHARE, REQUEST_SHARE, UncertaintyError, Work
from gpuslice.integrations.dra.devices import Devices, DeviceSet
from gpuslice.integrations.dra.model import ClaimSpec, DeviceClass, DeviceRequest
from gpuslice.integrations.dra.search import Choice, Make, Rule, Search, Taken, Wanted
from gpuslice.integrations.dra.selectors import accepted
from gpuslice.model.frozen import frozen
from gpuslice.scheduling.allocators import Answer

MOST_SHARERS = 256
"""The API's limit on the pods that one claim is reserved for."""

_MOST_REMEMBERED = 20_000


@lru_cache(maxsize=4096)
def without_names(spec: ClaimSpec) -> ClaimSpec:
    """The same claim with its requests named by position, so that claims which differ only in names are equal."""
    names, requests = {}, []
    for number, choices in enumerate(spec.requests):
        names[choices[0].name.partition("/")[0]] = str(number)
        renamed = [f"{number}/{n}" if "/" in choice.name else str(number) for n, choice in enumerate(choices)]
        names |= {choice.name: name for choice, name in zip(choices, renamed, strict=True)}
        requests.append(tuple(replace(choice, name=name) for choice, name in zip(choices, renamed, strict=True)))
    rules = (replace(rule, requests=tuple(names.get(name, "-") for name in rule.requests)) for rule in spec.rules)
    return ClaimSpec(tuple(requests), tuple(rules))


@frozen
class Matcher:
    """Turns claims into what they want of one node's devices."""

    devices: Devices
    classes: Mapping[str, DeviceClass]
    work: Work

    def of_class(self, name: str) -> DeviceSet:
        if (kind := self.classes.get(name)) is None:
            return 0
        if (found := self.devices.of_class.get(kind.selectors)) is None:
            found = accepted(kind.selectors, self.devices, self.devices.all, self.work)
            self.devices.of_class[kind.selectors] = found
        return found

    def matching(self, request: DeviceRequest) -> DeviceSet:
        return accepted(request.selectors, self.devices, self.of_class(request.device_class), self.work)

    def wanted(self, claim: ClaimSpec) -> Wanted:
        requests = tuple(tuple(self._choice(claim, request) for request in choices) for choices in claim.requests)
        return Wanted(requests, tuple(Rule(self.devices.groups(rule.attribute), rule.distinct) for rule in claim.rules))

    def _choice(self, claim: ClaimSpec, request: DeviceRequest) -> Choice:
        devices = self.matching(request)
        names = {request.name, request.name.partition("/")[0]} if claim.rules else set()
        rules = tuple(n for n, rule in enumerate(claim.rules) if not rule.requests or names & set(rule.requests))
        count = max(1, devices.bit_count()) if request.count is None else request.count
        return Choice(devices, count, rules, request.admin, request.tolerations, request.capacity)


_answers: dict[Hashable, Answer] = {}


def answer(make: Make, claims: tuple[Wanted, ...], taken: Taken, work: Work) -> Answer:
    if (found := _answers.get(key := (make, claims, taken))) is None:
        try:
            found = _search(make, claims, taken, work)
        except UncertaintyError as error:
            if work.limit < NODE_SHARE:
                raise  # It has not had its share yet.
            found = Answer(offers=True, uncertainty=error.uncertainty)
        if len(_answers) >= _MOST_REMEMBERED:
            _answers.clear()
        _answers[key] = found
    return found


def units_of(claims: tuple[Wanted, ...]) -> int:
    return sum([request[0].needs for claim in claims for request in claim.requests])


def _search(make: Make, claims: tuple[Wanted, ...], taken: Taken, work: Work) -> Answer:
    requests = [request for claim in claims for request in claim.requests]
    choices = [choice for request in requests for choice in request]
    search, mended = Search(make, work), Search(make, work, heed_taints=False)
    fits = bool(search.allocate(claims, taken))
    if_healthy = fits or (make.tainted and bool(mended.allocate(claims, taken)))
    if taken == make.empty:
        advertised, if_empty = mended.count_singly(choices, taken), if_healthy
    else:
        empty = answer(make, claims, make.empty, work)
        advertised, if_empty = empty.advertised, if_healthy or empty.fits_if_empty or empty.uncertainty is not None
    return Answer(
        True,
        advertised,
        search.count_singly(choices, taken),
        fits,
        if_healthy,
        if_empty,
        units=units_of(claims),
        parts=tuple(search.count_singly(request, taken) for request in requests) if requests[1:] else (),
    )


def copies(make: Make, once: Sequence[Wanted], each: Sequence[Wanted], taken: Taken) -> int:
    """How many pods a node serves that share the claims `once`, and have their own of the claims `each`.

    Raises UncertaintyError if that takes too much work.
    """
    search, count = Search(make, Work(REQUEST_SHARE)), 0
    found = search.allocate(once, taken)
    while found and count < MOST_SHARERS and (found := search.allocate(each, found[0])):
        count += 1
    return count
