"""The node exporter beside a real kubelet and real pods. What each pod holds is read from inside its container."""

from collections import Counter

from tests.support.driver import GIB, card, process, uuid
from tests.support.objects import container, pod
from tests.support.sandbox import HOSTNAME
from tests.support.waiting import eventually


def granted(machine, pods):
    ids = {each["metadata"]["name"]: machine.process_of(each)[1]["IDS"].split(",") for each in pods}
    return dict(Counter((name, each.partition("::")[0]) for name, own in ids.items() for each in own))


def holders(scrape):
    return scrape.by("pod_device_held_units", "pod", "uuid")


def test_holders_and_their_memory(machine, device_plugin, driver, start_here):
    driver.set(card(0), card(1))
    exporter = start_here()
    init = {**container(3, "init"), "command": ["sleep", "0"]}
    pods = [machine.run(each) for each in (pod("one", 1), pod("three", 3), pod("init", 1, initContainers=[init]))]
    truth = granted(machine, pods)
    exporter.until(holders, truth)
    scrape = exporter.until(lambda scrape: scrape.by("pod_held_units", "pod"), {"one": 1, "three": 3, "init": 3})
    assert scrape.value("node_replicas") == 4 and scrape.value("node_free_units") == 1
    assert scrape.by("device_tenants", "uuid") == {uuid(n): sum(own == uuid(n) for _, own in truth) for n in range(2)}

    # The driver lists the pod's real process on the card that it does not hold.
    other = 1 if ("one", uuid(0)) in truth else 0
    driver.set(*(card(n, processes=[process(machine.process_of(pods[0])[0], 2)] * (n == other)) for n in range(2)))
    scrape = exporter.until(lambda scrape: scrape.by("pod_device_unheld_use", "pod", "uuid"), {("one", uuid(other)): 1})
    assert scrape.value("pod_device_memory_used_bytes", pod="one", uuid=uuid(other)) == 2 * GIB
    assert not exporter.warnings()


def test_a_device_that_turns_unhealthy_and_a_kubelet_restart(machine, device_plugin, driver, start_here):
    driver.set(card(0), card(1))
    holder = machine.run(pod("holder", 1))
    truth, exporter = granted(machine, [holder]), start_here("--stale-after", "1s")
    [(_, sick)] = truth

    def health(scrape):
        return (
            scrape.value("device_allocatable_units", uuid=sick),
            scrape.value("node_allocatable_units"),
            holders(scrape),
        )

    exporter.until(health, (4, 8, truth))
    device_plugin.set_unhealthy(f"{sick}::{number}" for number in range(4))
    scrape = exporter.until(health, (0, 4, truth))
    assert (scrape.value("node_advertised_units"), scrape.value("node_replicas")) == (8, 4)

    device_plugin.set_unhealthy([])
    machine.kubelet.stop()
    scrape = exporter.until(lambda scrape: (scrape.value("source_up", source="kubelet"), holders(scrape)), (0, {}))
    assert scrape.value("node_held_units") == 1
    machine.kubelet.start()
    exporter.until(lambda scrape: scrape.value("source_up", source="kubelet"), 1)
    device_plugin.start()
    exporter.until(health, (4, 8, truth))
    exporter.until(holders, truth | granted(machine, [machine.run(pod("later", 2))]))


def test_a_pod_that_the_kubelet_really_rejects(machine, device_plugin, start_here):
    exporter = start_here()
    greedy = machine.plane.create(pod("greedy", 9, HOSTNAME, hostNetwork=True))
    eventually(lambda: machine.plane.get(greedy)["status"]["phase"] == "Failed")
    exporter.until(lambda scrape: (scrape.value("node_admission_rejections"), scrape.value("node_held_units")), (1, 0))
