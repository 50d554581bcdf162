"""What nodes with no kubelet need for controllers to work, and the scattered cluster that several tests share."""

import itertools
import subprocess
import threading
from collections import Counter
from contextlib import contextmanager

from tests.support.control_plane import path_of
from tests.support.objects import deployment, node, pod
from tests.support.rules import HOST, volume, volume_claim
from tests.support.waiting import eventually, until_equal

_READY = {"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}}

_COPIES = itertools.count()

SCATTERED = {"a": (4, 2, 1), "b": (4, 2), "c": (4, 2, 1)}


@contextmanager
def _repeating(action):
    stop = threading.Event()

    def run():
        while not stop.wait(0.1):
            action()

    thread = threading.Thread(target=run)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def pods_start(plane):
    """While this lasts, every bound pod turns Running and Ready."""

    def start():
        for each in plane.pods():
            if each["spec"].get("nodeName") and each["status"]["phase"] == "Pending":
                plane.send("PATCH", f"{plane.url}{path_of(each)}/{each['metadata']['name']}/status", _READY)

    return _repeating(start)


def provisioner(plane):
    """While this lasts, a claim for which the scheduler has chosen a node gets a volume there."""

    def provision():
        for claim in plane.call("GET", "/api/v1/namespaces/default/persistentvolumeclaims")["items"]:
            metadata, spec = claim["metadata"], claim["spec"]
            if host := metadata.get("annotations", {}).get("volume.kubernetes.io/selected-node"):
                options = {"storage_class": spec["storageClassName"], "mode": spec["accessModes"][0]}
                owner = {key: metadata[key] for key in ("namespace", "name", "uid")}
                plane.ensure(volume(f"made-{metadata['uid']}", host, key=HOST, claimRef=owner, **options))

    return _repeating(provision)


def await_volumes(plane, *claims):
    for name in claims:
        until_equal(lambda name=name: plane.get(volume_claim(name))["status"]["phase"], "Bound")


def scatter(plane, layout):
    """Run a Deployment for each entry of `layout`, which has by node the GPUs, or the pod, of each.

    The pods must be free to move later, so they are steered by making the nodes one at a time.
    """
    made = []
    for name, templates in layout.items():
        made.append(plane.create(node(name)))
        await_scheduler(plane, made[-1])
        for number, template in enumerate(templates):
            template = pod("", template) if isinstance(template, int) else template
            plane.create(deployment(f"{name}{number}", template))
        until_equal(lambda n=name: sum(each["spec"].get("nodeName") == n for each in plane.pods()), len(templates))
        plane.patch(made[-1], {"spec": {"unschedulable": True}})
        await_scheduler(plane, made[-1])
    for each in made:
        plane.patch(each, {"spec": {"unschedulable": False}})
        await_scheduler(plane, each)
    eventually(lambda: all(each["status"]["phase"] == "Running" for each in plane.pods()))


def await_scheduler(plane, changed):
    """Wait until the scheduler has seen all changes to nodes so far. It learns of them in order, so one mark does."""
    mark = f"mark-{plane.get(changed)['metadata']['resourceVersion']}"
    plane.patch(changed, {"metadata": {"labels": {"mark": mark}}})
    scout = plane.create(pod(mark, 0, nodeSelector={"mark": mark}, tolerations=[{"operator": "Exists"}]))
    plane.await_binding(scout)
    plane.delete(scout)


def arrange(plane, *objects):
    """Make nodes and bound pods so that the scheduler surely knows of them: it places those pods itself."""
    nodes = [plane.create(each) for each in objects if each["kind"] == "Node"]
    for each in objects:
        if each["kind"] not in ("Node", "Pod"):
            plane.create(each)
    volumes = {each["metadata"]["name"] for each in objects if each["kind"] == "PersistentVolume"}
    await_volumes(plane, *(e["metadata"]["name"] for e in objects if e.get("spec", {}).get("volumeName") in volumes))
    await_scheduler(plane, nodes[-1])
    for each in (each for each in objects if each["kind"] == "Pod"):
        steered = {**each["spec"], "nodeName": "", "nodeSelector": {"kubernetes.io/hostname": each["spec"]["nodeName"]}}
        plane.await_binding(plane.create({**each, "spec": steered}))


def printed_steps(printed):
    steps = printed.partition("Steps (nothing has been changed):\n")[2].partition("\n\n")[0]
    assert "cordon" in steps, printed
    return steps


def carry_out(plane, printed):
    """Run exactly the steps that `gpuslice defrag` printed."""
    steps = printed_steps(printed)
    done = subprocess.run(["sh", "-e", "-c", steps], env=plane.environment, capture_output=True, text=True, timeout=200)
    assert done.returncode == 0, done.stderr


def fill(cluster, shape, patient=0):
    """Make copies until the scheduler refuses one, and count where it put them.

    It may refuse a pod for a moment while its claim or slices are new, so the first `patient` copies are waited for.
    """
    placed = Counter()
    for number in range(200):
        labels = {**shape["metadata"].get("labels", {}), "copy": "yes"}
        copy = cluster.create({**shape, "metadata": {"name": f"copy-{next(_COPIES)}", "labels": labels}})
        if not (where := (cluster.await_binding if number < patient else cluster.verdict)(copy)):
            return placed
        placed[where] += 1
    raise AssertionError("the scheduler never refused")


def remove_copies(cluster):
    cluster.call("DELETE", "/api/v1/namespaces/default/pods?labelSelector=copy&gracePeriodSeconds=0")
    eventually(lambda: "copy-" not in cluster.scheduler_requests().text)
