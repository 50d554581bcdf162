"""What HAMi writes on nodes and pods, and what pods ask of it."""

from dataclasses import replace
from sys import intern
from typing import Annotated

import msgspec

from gpuslice.kinds import wire
from gpuslice.kinds.card_annotations import (
    CHOICES,
    to_list,
    to_number,
    to_promise,
    to_records,
    to_register,
    to_truth,
    to_wishes,
)
from gpuslice.kinds.marks import Marks, PodReader, WrittenPod
from gpuslice.model.fractions import Card, CardWish, Register

NAME = "hami"
_CARDS, _CORDON = "hami.io/node-nvidia-register", "hami.io/device-cordon"
_SHARES, _POLICY = "hami.io/vgpu-devices-allocated", "hami.io/gpu-scheduler-policy"
_SOFTWARE = "hami-core"
_Count = Annotated[int, msgspec.Meta(ge=0, lt=2**31)]


class _Listed(msgspec.Struct):
    """A card in the JSON that HAMi writes from 2.8 on. It leaves out what is zero or false."""

    id: Annotated[str, msgspec.Meta(min_length=1)]
    devmem: _Count
    count: _Count = 0
    devcore: _Count = 0
    type: str = ""
    numa: int = 0
    health: bool = False
    mode: str = _SOFTWARE


def _cards(text: str) -> list[Card]:
    if text.lstrip().startswith("["):
        listed = msgspec.json.decode(text, type=list[_Listed])
        return [Card(c.id, c.count, c.devmem, c.devcore, intern(c.type), c.numa, c.health, c.mode) for c in listed]
    return [
        Card(
            f[0],
            to_number(f[1]),
            to_number(f[2]),
            to_number(f[3]),
            intern(f[4]),
            int(f[5]),
            to_truth(f[6]),
            *(f[8:] or [_SOFTWARE]),
        )
        for f in to_records(text, 7, 9)
    ]


def read_register(annotations: wire.Annotations) -> Register | None:
    if (register := to_register(NAME, annotations, _CARDS, _cards)) is None:
        return None
    if not (cordoned := to_list(annotations.get(_CORDON))):
        return register
    cards = (card._replace(healthy=card.healthy and card.uuid not in cordoned) for card in register.cards)
    return replace(register, cards=tuple(cards))


def _read_pod(pod: WrittenPod) -> Marks:
    wishes = to_wishes(NAME, pod.annotations)
    if "mutex" in str(pod.annotations.get(_POLICY)):
        wishes = (replace(wishes[0] if wishes else CardWish(NAME), alone=True),)
    return Marks(wishes=wishes, promise=to_promise(NAME, pod.annotations, _SHARES))


POD_READER = PodReader((_SHARES, _POLICY, *CHOICES), _read_pod)
