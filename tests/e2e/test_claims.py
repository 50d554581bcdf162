"""Claimed devices under a real kubelet."""

from tests.support import dra
from tests.support.driver import GIB, card, process, uuid
from tests.support.real_node import ClaimPlugin
from tests.support.sandbox import HOSTNAME


def test_the_right_pod_is_named_on_the_right_card(machine, driver, start_here):
    plane, shared, own = machine.plane, dra.claim("shared"), dra.template("own")
    with ClaimPlugin(plane) as plugin:
        # The names are not the cards' numbers, so only the slice can tell which is which.
        devices = [{**dra.gpu(number), "name": f"gpu-{(number + 1) % 3}"} for number in range(3)]
        plane.create(dra.device_class(), dra.resource_slice(HOSTNAME, devices), shared, own)
        pods = {
            name: machine.run(dra.user(name, source))
            for name, source in (("alone", own), ("one", shared), ("two", shared))
        }
        uuids = {device["name"]: device["attributes"]["uuid"]["string"] for device in devices}
        claims = {
            "alone": pods["alone"]["status"]["resourceClaimStatuses"][0]["resourceClaimName"],
            "one": "shared",
            "two": "shared",
        }
        truth = {name: uuids[plugin.prepared[claim]] for name, claim in claims.items()}
        assert truth["one"] == truth["two"] != truth["alone"]

        running = [
            [process(machine.process_of(pods[name])[0]) for name in pods if truth[name] == uuid(n)] for n in range(3)
        ]
        driver.set(*(card(number, processes=own) for number, own in enumerate(running)))
        expected = {(name, held): 1 if name == "alone" else 0.5 for name, held in truth.items()}
        scrape = start_here().until(lambda scrape: scrape.by("pod_device_held_units", "pod", "uuid"), expected)
        assert scrape.by("pod_device_memory_used_bytes", "pod", "uuid") == dict.fromkeys(expected, GIB)
        assert scrape.value("device_tenants", uuid=truth["one"]) == 2
        machine.empty()
    plane.call("DELETE", "/apis/resource.k8s.io/v1/resourceslices")
