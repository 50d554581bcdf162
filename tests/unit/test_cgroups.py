import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpuslice.sources.procfs import Procfs, parse_cgroup

# With {uid}, {under} for the UID with underscores, and {id}.
IN_PODS = [
    "0::/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod{under}.slice/cri-containerd-{id}.scope",
    "0::/kubepods.slice/kubepods-pod{under}.slice/crio-{id}.scope/container",
    "0::/../../kubepods-besteffort.slice/kubepods-besteffort-pod{under}.slice/docker-{id}.scope",
    "0::/kubepods/burstable/pod{uid}/{id}",
    "12:pids:/kubepods/pod{uid}/crio-{id}\n11:rdma:/\n1:name=systemd:/kubepods/pod{uid}/crio-{id}\n0::/",
    "5:memory:/system.slice/containerd.service/kubepods-burstable-pod{under}.slice:cri-containerd:{id}",
    "0::/system.slice/docker-"
    + "f" * 64
    + ".scope/kubelet.slice/kubelet-kubepods-pod{under}.slice/cri-containerd-{id}.scope",
]
BY_CONTAINER = ["4:memory:/k8s.io/{id}\n0::/", "0::/../cri-containerd-{id}.scope", "0::/system.slice/docker-{id}.scope"]
IDS = st.binary(min_size=32, max_size=32).map(bytes.hex)


@given(st.uuids().map(str), IDS)
@pytest.mark.parametrize("form", IN_PODS + BY_CONTAINER)
def test_each_form_gives_its_ids(form, uid, container):
    text = form.format(uid=uid, under=uid.replace("-", "_"), id=container)
    assert parse_cgroup(text) == (uid if form in IN_PODS else "", container)


def test_a_static_pod_and_host_processes():
    assert parse_cgroup(f"0::/kubepods/pod{'a1' * 16}/{'b' * 64}") == ("a1" * 16, "b" * 64)
    for text in ("", "0::/", "0::/user.slice/user-1000.slice/session-3.scope", "0::/system.slice/podman.service"):
        assert parse_cgroup(text) == ("", "")


@given(st.text() | st.text("pod0123abcdef-_/:\n", max_size=200))
def test_ids_are_never_made_up(text):
    uid, container = parse_cgroup(text)
    assert uid in text.replace("_", "-") and container in text


def test_a_node_that_is_a_container_is_recognised_by_its_daemons(proc):
    proc.set_host_pid(False)
    assert not Procfs(str(proc.folder)).sees_host_processes
    proc.add(200, command="containerd")
    assert Procfs(str(proc.folder)).sees_host_processes
