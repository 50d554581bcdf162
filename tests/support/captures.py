"""A node as both exporters and the commands see it, from a dump and the kubelet's replies."""

import json
from dataclasses import replace
from pathlib import Path

from gpuslice.integrations import INTEGRATIONS
from gpuslice.integrations.dra.model import Claim, Slice
from gpuslice.metrics.declare import Samples
from gpuslice.metrics.node import collect_node
from gpuslice.metrics.render import render_once
from gpuslice.model.cluster import Change
from gpuslice.model.device_key import DeviceKey
from gpuslice.model.kubelet import Assignment, Claimed, KubeletReading, Unit
from gpuslice.model.pods import PodRef, Runtime
from gpuslice.model.resources import GpuResources
from gpuslice.node.report import analyse_node
from gpuslice.node.snapshot import NodeObjects, NodeSnapshot
from gpuslice.server.cluster import ClusterExporter, Settings
from gpuslice.sources.kubernetes.files.dump import Dump
from gpuslice.sources.kubernetes.reader import Reader
from tests.support.exporters import Scrape
from tests.support.feeds import Changes

CAPTURES = Path(__file__).parents[1] / "fixtures/nvidia"


def dumps_of(name):
    return [CAPTURES / name / "cluster.json", *sorted((CAPTURES / name).glob("slices-*.json"))]


def kubelet_of(name):
    def units(groups):
        return [Unit(group["resourceName"], each) for group in groups.get("devices", ()) for each in group["deviceIds"]]

    stock, listed = (json.loads((CAPTURES / name / f"{reply}.json").read_text()) for reply in ("allocatable", "list"))
    pods = listed.get("podResources", ())
    boxes = [(PodRef(pod["namespace"], pod["name"]), box) for pod in pods for box in pod["containers"]]
    return KubeletReading(
        tuple(units(stock)),
        tuple(Assignment(pod, box["name"], unit) for pod, box in boxes for unit in units(box)),
        tuple(
            Claimed(pod, box["name"], DeviceKey(each["driverName"], each["poolName"], each["deviceName"]))
            for pod, box in boxes
            for claim in box.get("dynamicResources", ())
            for each in claim["claimResources"]
        ),
    )


def read(*dumps):
    return Reader(Dump(list(map(str, dumps))), print).cluster(GpuResources(INTEGRATIONS))


def node_metrics(cluster, **sources):
    [node] = cluster.nodes
    pods = (
        replace(pod, runtime=Runtime((f"uid-{pod.name}",))) for pod in cluster.pods if pod.node and not pod.finished
    )
    objects = NodeObjects(node, tuple(pods))
    slices, claims = (tuple(each for each in cluster.others if isinstance(each, kind)) for kind in (Slice, Claim))
    snapshot = NodeSnapshot(node.name, 0, objects, **{"slices": slices, "claims": claims, **sources})
    collect_node(samples := Samples(), analyse_node(snapshot, GpuResources(INTEGRATIONS)))
    return Scrape(render_once(samples).decode())


def cluster_metrics(cluster):
    changes = (Change(each, True) for each in (*cluster.nodes, *cluster.pods, *cluster.others))
    ClusterExporter(Changes(changes), Settings(), lambda: None).collect(Samples(), samples := Samples())
    return Scrape(render_once(samples).decode())
