"""The forms in which schedulers of parts of cards write annotations. One that cannot be read becomes a problem."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from sys import intern
from typing import Any

import msgspec

from gpuslice.kinds import wire
from gpuslice.model.fractions import Card, CardWish, Promise, Register, Share
from gpuslice.model.frozen import EMPTY

CHOICES = tuple(
    f"nvidia.com/{name}"
    for name in ("use-gputype", "nouse-gputype", "use-gpuuuid", "nouse-gpuuuid", "vgpu-mode", "numa-bind")
)
"""The annotations by which a pod chooses among registered cards."""
_TRUTHS = {"true": True, "t": True, "1": True, "false": False, "f": False, "0": False}


def to_number(text: str) -> int:
    if not (text.isascii() and text.isdigit() and len(text) < 10):
        raise ValueError(f"{text[:20]!r} is no number")
    return int(text)


def to_truth(text: str) -> bool:
    if text.lower() not in _TRUTHS:
        raise ValueError(f"{text[:20]!r} is neither true nor false")
    return _TRUTHS[text.lower()]


def to_records(text: str, *lengths: int) -> list[list[str]]:
    """Each ends in a colon, so one that was cut short shows."""
    if text and not text.endswith(":"):
        raise ValueError("it ends early")
    records = [record.split(",") for record in text.split(":") if record]
    for record in records:
        if len(record) not in lengths or not record[0]:
            raise ValueError(f"an entry has {len(record)} fields")
    return records


def to_register(
    system: str, annotations: wire.Annotations, name: str, read: Callable[[str], list[Card]]
) -> Register | None:
    if annotations.get(name) is None:
        return None
    try:
        cards = read(str(annotations[name]))
        if not cards or not all(card.memory for card in cards) or len({card.uuid for card in cards}) < len(cards):
            raise ValueError("it lists no card, a card with no memory, or one card twice")
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        return Register(system, problem=f"its annotation {name} cannot be read ({error})")
    return Register(system, tuple(cards))


def to_promise(system: str, annotations: wire.Annotations, name: str) -> Promise | None:
    if annotations.get(name) is None:
        return None
    parts = str(annotations[name]).removesuffix(";").split(";")
    try:
        shares = [
            Share(intern(f[0]), to_number(f[2]), to_number(f[3]), number)
            for number, part in enumerate(parts)
            for f in to_records(part, 4)
        ]
    except ValueError as error:
        return Promise(system, problem=f"its annotation {name} cannot be read ({error})")
    return Promise(system, tuple(shares), len(parts))


def to_list(written: Any) -> tuple[str, ...]:
    return tuple(filter(None, (each.strip() for each in str(written or "").split(","))))


def to_wishes(system: str, annotations: wire.Annotations, aliases: Mapping[str, str] = EMPTY) -> tuple[CardWish, ...]:
    """`aliases` has the system's own name for some of the CHOICES."""
    if annotations.keys().isdisjoint((*CHOICES, *aliases.values())):
        return ()
    written = (annotations.get(key) or annotations.get(aliases.get(key, "")) or "" for key in CHOICES)
    return _wishes(system, *map(str, written))


@lru_cache(maxsize=1024)
def _wishes(system: str, *written: str) -> tuple[CardWish, ...]:
    products, not_products, uuids, not_uuids = map(to_list, written[:4])
    mode, one_numa_node = written[4], _TRUTHS.get(written[5].lower(), False)
    return (CardWish(system, products, not_products, uuids, not_uuids, mode, one_numa_node),) if any(written) else ()
