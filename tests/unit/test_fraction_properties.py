"""What must hold of any annotation, and of any pods on shared cards."""

import json
import random
from collections import Counter
from dataclasses import replace
from itertools import chain, product

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpuslice.cluster.fractions import asks_only_for_counts, card_request
from gpuslice.cluster.state import ClusterState
from gpuslice.integrations import INTEGRATIONS
from gpuslice.model.cluster import Cluster
from gpuslice.model.pods import Pod
from gpuslice.model.resources import GPU, FractionNames, GpuResources
from gpuslice.overview.usage import count_cluster
from gpuslice.scheduling.binding import bind
from gpuslice.scheduling.filters import Verdict
from gpuslice.scheduling.fit import count_copies
from gpuslice.scheduling.request import request_of
from gpuslice.sources.kubernetes.catalogue import NODES, PODS
from tests.support import fractions
from tests.support.fractions import CORES, MEMORY, PERCENT, REGISTER, SHARES, annotated, asking, hami_node, hami_pod
from tests.support.objects import container

CARDS = st.lists(
    st.fixed_dictionaries({"count": st.integers(1, 50), "devmem": st.integers(1, 10**6), "health": st.booleans()}),
    min_size=1,
    max_size=4,
)
SOME_SHARES = st.lists(st.tuples(st.integers(0, 7), st.integers(0, 10**6), st.integers(0, 100)), min_size=1, max_size=4)


def read(item):
    return (NODES if item["kind"] == "Node" else PODS).read(msgspec.Raw(json.dumps(item)), pytest.fail)[1]


@given(CARDS, st.sampled_from(["2.7", "2.8", "volcano"]), st.data())
def test_a_register_reads_whole_and_one_cut_short_gives_no_wrong_card(cards, form, data):
    made = fractions.volcano_node("n", *cards) if form == "volcano" else hami_node("n", *cards, as_json=form == "2.8")
    whole = read(made).register.cards
    assert [(c.slots, c.memory, c.healthy) for c in whole] == [(c["count"], c["devmem"], c["health"]) for c in cards]
    [(key, text)] = made["metadata"]["annotations"].items()
    cut = read(annotated(made, {key: text[: data.draw(st.integers(0, len(text) - 1))]})).register
    assert bool(cut.problem) != bool(cut.cards) and cut.cards == whole[: len(cut.cards)]


@given(SOME_SHARES, st.data())
def test_shares_read_whole_and_those_cut_short_give_no_wrong_share(shares, data):
    made = hami_pod("p", "n", *shares)
    whole, text = read(made).promise.shares, made["metadata"]["annotations"][SHARES]
    assert [(share.memory, share.cores) for share in whole] == [each[1:] for each in shares]
    cut = read(annotated(made, {SHARES: text[: data.draw(st.integers(0, len(text) - 1))]})).promise
    assert cut.shares == whole[: len(cut.shares)]


@given(st.text() | st.text('[]{}",:;-0123456789GPUtrue ') | st.sampled_from(["nan", "inf", "-1", "1e999", "[" * 5000]))
def test_no_text_costs_more_than_its_own_object(text):
    for key in (REGISTER, "volcano.sh/node-vgpu-register"):
        register = read(annotated(fractions.kai_node("n"), {key: text})).register
        assert register.problem or all(card.memory > 0 for card in register.cards)
    for key in (SHARES, "gpu-fraction", "gpu-memory", "gpu-fraction-num-devices"):
        found = read(asking("p", {}, annotations={key: text}))
        assert all(0 <= wish.fraction <= 1 for wish in found.spec.card_wishes)


def random_shape(dice, system):
    if system == "kai":
        size = dice.choice([{"fraction": dice.choice([0.1, 0.25, 0.4, 0.7])}, {"memory": dice.randint(2000, 16000)}])
        return fractions.kai_pod("w", **size, fraction_num_devices=dice.choice([1, 1, 2]))
    size = dice.choice([{MEMORY: dice.randint(1500, 16000)}, {PERCENT: dice.choice([10, 35, 50])}, {}])
    return asking("w", {GPU: dice.choice([1, 1, 2]), **size, **dice.choice([{}, {CORES: dice.choice([10, 30, 60])}])})


@pytest.mark.parametrize("system", ["hami", "kai"])
def test_shares_add_up_to_their_cards_and_fit_never_overfills_one(system):
    bound = 0
    for seed in range(40):
        dice = random.Random(seed)
        cards = [{"devmem": dice.choice([15000, 24000]), "count": dice.choice([3, 10])} for _ in range(3)]
        nodes = [read(fractions.kai_node("n", 3) if system == "kai" else hami_node("n", *cards))]
        state = ClusterState(Cluster(tuple(nodes)), GpuResources(INTEGRATIONS))
        for turn in range(6):
            shape = read(random_shape(dice, system))
            fits = count_copies(state, request_of(state, shape)).count.least
            taken = fits if turn == 5 else min(fits, 1)
            for number in range(taken):
                request = request_of(state, replace(shape, name=f"p{turn}-{number}"))
                assert Verdict(state, request).feasible, seed
                bind(state, request, nodes[0])
            assert taken < fits or not Verdict(state, request_of(state, shape)).feasible, seed
            bound += taken

        pods = [pod for pod in state.of(Pod).values() if not pod.is_reservation]
        memory, cores, slots = Counter(), Counter(), Counter()
        if system == "kai":
            for pod in pods:
                [wish] = pod.spec.card_wishes or [None]
                memory.update(dict.fromkeys(pod.promise.groups, wish.memory or wish.fraction * 24000))
            sizes = dict.fromkeys(memory, 24000)
            assert len(sizes) <= 3
        else:
            for share in (share for pod in pods for share in pod.promise.shares):
                memory[share.card] += share.memory
                cores[share.card] += share.cores
                slots[share.card] += 1
            sizes = {card.uuid: card.memory for card in nodes[0].register.cards}
            assert all(cores[c.uuid] <= 100 and slots[c.uuid] <= c.slots for c in nodes[0].register.cards), seed
        assert all(memory[card] <= sizes[card] for card in memory), seed
        usage = count_cluster(Cluster(tuple(nodes), tuple(state.of(Pod).values())), GpuResources(INTEGRATIONS))
        assert sum(row.gpus for row in usage.pods) == pytest.approx(sum(memory[c] / sizes[c] for c in memory)), seed
    assert bound > 120


def test_the_quick_test_for_plain_counts_passes_no_pod_that_any_system_would_give_parts():
    resources, passed = GpuResources(INTEGRATIONS), 0
    names = sorted(set(chain(*INTEGRATIONS.every(FractionNames))))
    schedulers = "default-scheduler", "hami-scheduler", "volcano", "kai-scheduler"
    wishes = {}, {"gpu-fraction": "0.5"}, {"nvidia.com/use-gputype": "L4"}
    for first, second, scheduler, wish, in_init in product(names, names, schedulers, wishes, (False, True)):
        made = asking("p", {first: 1, second: 1}, annotations=wish, schedulerName=scheduler)
        if in_init:
            made["spec"] |= {"initContainers": made["spec"]["containers"], "containers": [container()]}
        if asks_only_for_counts(spec := read(made).spec, resources):
            request, passed = card_request(spec, resources), passed + 1
            assert request is None or request.is_plain, made
    assert passed
