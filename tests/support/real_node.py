"""containerd, a real kubelet and a test device plugin. Only for use inside the sandbox."""

import hashlib
import io
import json
import platform
import secrets
import subprocess
import tarfile
import threading
from pathlib import Path

import grpc

from tests.support.dra import DRIVER, claim
from tests.support.kubelet import serve
from tests.support.objects import GPU, IMAGE
from tests.support.processes import Daemon
from tests.support.programs import need
from tests.support.sandbox import HOSTNAME, MEMORY_CGROUP, NODE_IP, is_inside
from tests.support.waiting import eventually

plugin = grpc.protos("tests/support/protos/plugin.proto")

NODE = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": HOSTNAME}}
SOCKET = "/var/lib/kubelet/pod-resources/kubelet.sock"
_PLUGINS = Path("/var/lib/kubelet/device-plugins")
_RUNTIME = Path("/run/containerd/containerd.sock")

_CONTAINERD = """version = 2
disabled_plugins = [{disabled}]
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "{image}"
  restrict_oom_score_adj = true
  disable_apparmor = true
  disable_hugetlb_controller = true
  stream_server_address = "127.0.0.1"
  cni.conf_dir = "{folder}"
"""
_KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "address": "127.0.0.1",
    "containerRuntimeEndpoint": f"unix://{_RUNTIME}",
    "cgroupDriver": "cgroupfs",
    "cgroupsPerQOS": False,
    "enforceNodeAllocatable": [],
    "failSwapOn": False,
    "oomScoreAdj": 0,
    "maxOpenFiles": 10000,
    "makeIPTablesUtilChains": False,
    "resolvConf": "",
    "volumePluginDir": "/var/lib/kubelet/volumes",
    "imageGCHighThresholdPercent": 100,
    "evictionHard": {"memory.available": "10Mi"},
    "nodeStatusUpdateFrequency": "1s",
}


def _tar(files, links=()):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, data in files.items():
            member = tarfile.TarInfo(name)
            member.size, member.mode = len(data), 0o755
            archive.addfile(member, io.BytesIO(data))
        for name, target in links:
            member = tarfile.TarInfo(name)
            member.type, member.linkname = tarfile.SYMTYPE, target
            archive.addfile(member)
    return buffer.getvalue()


def _busybox_image():
    layer = _tar({"bin/busybox": Path(need("busybox")).read_bytes()}, [("bin/sleep", "busybox")])
    config = {
        "architecture": {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()],
        "os": "linux",
        "config": {"Env": ["PATH=/bin"], "Cmd": ["sleep", "86400"]},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]},
    }
    manifest = [{"Config": "config.json", "RepoTags": [IMAGE], "Layers": ["layer.tar"]}]
    return _tar(
        {"manifest.json": json.dumps(manifest).encode(), "config.json": json.dumps(config).encode(), "layer.tar": layer}
    )


class RealNode:
    def __init__(self, plane, folder):
        assert is_inside(), "a kubelet must never start outside the sandbox"
        self.plane = plane
        disabled = ["internal.v1.opt", *(f"snapshotter.v1.{name}" for name in ("aufs", "btrfs", "zfs", "devmapper"))]
        names = ", ".join(f'"io.containerd.{name}"' for name in disabled)
        (folder / "containerd.toml").write_text(_CONTAINERD.format(disabled=names, image=IMAGE, folder=folder))
        (folder / "10.conflist").write_text(
            '{"cniVersion": "0.3.1", "name": "none", "plugins": [{"type": "loopback"}]}'
        )
        (folder / "kubelet.yaml").write_text(json.dumps(_KUBELET))
        need("runc")
        hide = f"umount {MEMORY_CGROUP}; " if MEMORY_CGROUP.exists() else ""
        script = f"{hide}exec {need('containerd')} -c containerd.toml"
        self.containerd = Daemon(
            ["unshare", "-m", "--propagation", "slave", "sh", "-c", script], folder / "containerd.log", cwd=folder
        )
        eventually(lambda: self.containerd.assert_running() or _RUNTIME.exists())
        self.import_image("-", input=_busybox_image())
        flags = ["--config=kubelet.yaml", f"--kubeconfig={plane.kubeconfig}", f"--node-ip={NODE_IP}"]
        self.kubelet = Daemon([need("kubelet"), *flags], folder / "kubelet.log", cwd=folder)
        eventually(lambda: self.kubelet.assert_running() or self._ready())

    def _ready(self):
        return any(
            c["type"] == "Ready" and c["status"] == "True" for c in self.plane.get(NODE)["status"].get("conditions", ())
        )

    def import_image(self, path, **options):
        subprocess.run(
            [need("ctr"), "-n", "k8s.io", "images", "import", path], check=True, capture_output=True, **options
        )

    def run(self, pod):
        """Have the scheduler place a pod, and wait until it runs."""
        self.plane.create({**pod, "spec": {**pod["spec"], "hostNetwork": True}})
        eventually(lambda: self.plane.get(pod)["status"]["phase"] == "Running", 120)
        return self.plane.get(pod)

    def process_of(self, pod):
        """The id and environment of a pod's first container, as the kernel has them."""
        container = self.plane.get(pod)["status"]["containerStatuses"][0]["containerID"].partition("://")[2]
        pid = int((_RUNTIME.parent / f"io.containerd.runtime.v2.task/k8s.io/{container}/init.pid").read_text())
        return pid, dict(entry.split("=", 1) for entry in Path(f"/proc/{pid}/environ").read_text().split("\0") if entry)

    def execute(self, container, *command):
        inside = [need("ctr"), "-n", "k8s.io", "task", "exec", "--exec-id", secrets.token_hex(4), container]
        return subprocess.run([*inside, *command], capture_output=True, text=True, stdin=subprocess.DEVNULL)

    def empty(self):
        self.plane.call("DELETE", "/api/v1/namespaces/default/pods?gracePeriodSeconds=1")
        eventually(lambda: not self.plane.pods(), 120)

    def stop(self):
        self.kubelet.stop()
        self.containerd.stop()


class DevicePlugin:
    """Advertises some ids, and tells each container which it got in the variable IDS."""

    def __init__(self, plane, ids):
        self._plane, self._ids, self._unhealthy = plane, ids, set()
        self._server = None

    def start(self):
        self.stop()
        methods = {"GetDevicePluginOptions": lambda *_: b"", "ListAndWatch": self._watch, "Allocate": self._allocate}
        self._server = serve(_PLUGINS / "test.sock", {"v1beta1.DevicePlugin": methods})
        request = plugin.Registration(version="v1beta1", endpoint="test.sock", resource=GPU).SerializeToString()
        with grpc.insecure_channel(f"unix:{_PLUGINS}/kubelet.sock") as channel:
            channel.unary_unary("/v1beta1.Registration/Register")(request, timeout=60, wait_for_ready=True)
        healthy = str(len(self._ids) - len(self._unhealthy))
        eventually(lambda: self._plane.get(NODE)["status"]["allocatable"].get(GPU) == healthy)
        return self

    def stop(self):
        if self._server:
            self._server.stop(0).wait()

    def set_unhealthy(self, ids):
        self._unhealthy = set(ids)

    def _watch(self, _, context):
        ended, sent = threading.Event(), None
        context.add_callback(ended.set)
        while not ended.wait(0.05):
            if sent != self._unhealthy:
                sent = self._unhealthy
                units = [plugin.Unit(id=each, health="Unhealthy" if each in sent else "Healthy") for each in self._ids]
                yield plugin.Units(units=units).SerializeToString()

    def _allocate(self, request, _):
        wanted = plugin.Allocate.FromString(request).containers
        granted = [plugin.Granted(environment={"IDS": ",".join(each.ids)}) for each in wanted]
        return plugin.Allocated(containers=granted).SerializeToString()


class ClaimPlugin:
    """A DRA plugin under NVIDIA's driver name. `prepared` has the device that it prepared for each claim."""

    def __init__(self, plane):
        self._plane, self.prepared = plane, {}
        identity = plugin.Identity(type="DRAPlugin", name=DRIVER, versions=["v1.DRAPlugin"]).SerializeToString()
        registered = threading.Event()
        services = {
            "pluginregistration.Registration": {
                "GetInfo": lambda *_: identity,
                "NotifyRegistrationStatus": lambda *_: registered.set() or b"",
            },
            "k8s.io.kubelet.pkg.apis.dra.v1.DRAPlugin": {
                "NodePrepareResources": self._prepare,
                "NodeUnprepareResources": self._release,
            },
        }
        self._server = serve("/var/lib/kubelet/plugins_registry/claims.sock", services)
        eventually(registered.is_set)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._server.stop(0).wait()

    def _prepare(self, request, _):
        outcomes = {}
        for each in plugin.ClaimNames.FromString(request).claims:
            results = self._plane.get(claim(each.name))["status"]["allocation"]["devices"]["results"]
            self.prepared[each.name] = results[0]["device"]
            outcomes[each.uid] = plugin.Outcome(
                devices=[
                    plugin.Prepared(pool=r["pool"], device=r["device"], cdi_ids=[f"test.example/gpu={r['device']}"])
                    for r in results
                ]
            )
        return plugin.Outcomes(claims=outcomes).SerializeToString()

    def _release(self, request, _):
        return plugin.Outcomes(
            claims={each.uid: plugin.Outcome() for each in plugin.ClaimNames.FromString(request).claims}
        ).SerializeToString()
