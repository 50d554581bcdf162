"""Nodes and pods under HAMi, Volcano's vGPU and KAI, as plain data."""

import json

from tests.support.driver import uuid
from tests.support.objects import GPU, container, node, pod

MEMORY, PERCENT, CORES = (f"nvidia.com/{name}" for name in ("gpumem", "gpumem-percentage", "gpucores"))
VGPU = "volcano.sh/vgpu-number"
REGISTER, SHARES = "hami.io/node-nvidia-register", "hami.io/vgpu-devices-allocated"
A10 = {"count": 10, "devmem": 24000, "devcore": 100, "type": "NVIDIA-NVIDIA A10", "numa": 0, "health": True}


def annotated(item, annotations):
    metadata = item["metadata"]
    return {**item, "metadata": {**metadata, "annotations": {**metadata.get("annotations", {}), **annotations}}}


def _cards(changes, first):
    return [{**A10, "id": uuid(first + number), **each} for number, each in enumerate(changes or [{}, {}])]


def hami_node(name, *changes, as_json=True, first=0, resource=GPU, **options):
    """Each of `changes` is a card, by how it differs from an A10 of 24,000 MiB."""
    cards = _cards(changes, first)
    fields = ("id", "count", "devmem", "devcore", "type", "numa")
    text = "".join(f"{','.join(str(card[key]) for key in fields)},{str(card['health']).lower()}:" for card in cards)
    if as_json:
        text = json.dumps([{key: value for key, value in card.items() if value} for card in cards])
    return annotated(
        node(name, resources={resource: sum(card["count"] for card in cards)}, **options), {REGISTER: text}
    )


def volcano_node(name, *changes):
    cards = _cards(changes, 0)
    text = "".join(
        f"{c['id']},{c['count']},{c['devmem']},{c['type']},{str(c['health']).lower()},hami-core:" for c in cards
    )
    made = node(name, resources={VGPU: sum(card["count"] for card in cards)})
    return annotated(made, {"volcano.sh/node-vgpu-register": text})


def _encoded(shares):
    return "".join(f"{uuid(card)},NVIDIA,{memory},{cores}:" for card, memory, cores in shares)


def asking(name, limits, on="", annotations=None, **options):
    made = pod(name, 0, on, **options)
    made["spec"]["containers"][0]["resources"]["limits"] |= {key: str(value) for key, value in limits.items()}
    return annotated(made, annotations or {})


def hami_pod(name, on, *shares, **options):
    """Each share is a card's number, MiB and cores."""
    limits = {GPU: len(shares), MEMORY: shares[0][1], CORES: shares[0][2]}
    return asking(name, limits, on, {SHARES: f"{_encoded(shares)};"}, schedulerName="hami-scheduler", **options)


def volcano_pod(name, on, *shares):
    limits = {VGPU: len(shares), "volcano.sh/vgpu-memory": shares[0][1]}
    return asking(name, limits, on, {"volcano.sh/vgpu-ids-new": _encoded(shares)}, schedulerName="volcano")


def kai_node(name, gpus=2, memory=24076, **options):
    return node(name, gpus, labels={f"{GPU}.memory": str(memory)} if memory else {}, **options)


def kai_pod(name, on="", group="", metadata=None, **asks):
    labels = {"runai-gpu-group": group} if group else {}
    annotations = {f"gpu-{key.replace('_', '-')}": str(value) for key, value in asks.items()}
    metadata = {**(metadata or {}), "labels": labels, "annotations": annotations}
    return pod(name, 0, on, metadata=metadata, schedulerName="kai-scheduler")


def reservation(on, group, card=None):
    annotations = {} if card is None else {"run.ai/reserve_for_gpu_index": uuid(card)}
    metadata = {"labels": {"runai-gpu-group": group}, "annotations": annotations}
    return pod(f"gpu-reservation-{on}-{group}", 1, on, metadata=metadata)


def with_containers(made, *limits, init=()):
    def containers(prefix, own):
        return [container(name=f"{prefix}{number}", **each) for number, each in enumerate(own)]

    return {
        **made,
        "spec": {**made["spec"], "containers": containers("c", limits), "initContainers": containers("i", init)},
    }
