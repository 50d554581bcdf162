"""What the real kubectl saves gives the same answer as the cluster itself, or an error that names the cause."""

import gzip

import pytest

from gpuslice.model.errors import GpusliceError
from tests.support.exporters import run
from tests.support.in_process import answer
from tests.support.objects import node, pod
from tests.support.processes import free_port


@pytest.fixture(scope="module")
def plane(control_plane):
    control_plane.clear()
    control_plane.ensure({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "dumped"}})
    # kubectl asks each pod's kubelet for its log. With this address the API server is refused at once.
    machine = node("gpu-0")
    machine["status"] |= {
        "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
        "daemonEndpoints": {"kubeletEndpoint": {"Port": free_port()}},
    }
    control_plane.create(machine, pod("here", 1, "gpu-0"), pod("there", 3, "gpu-0", namespace="dumped"))
    return control_plane


@pytest.mark.parametrize("form", ["json", "yaml"])
def test_cluster_info_dump(plane, tmp_path, form):
    dump = ["cluster-info", "dump", "--all-namespaces", "-o", form]
    text = plane.tool("kubectl", *dump).stdout
    assert "==== START logs" in text
    (tmp_path / "printed").write_text(text)
    (tmp_path / "printed.gz").write_bytes(gzip.compress(text.encode()))
    plane.tool("kubectl", *dump, "--output-directory", tmp_path / "folder")

    live = answer("usage", "--kubeconfig", plane.kubeconfig)
    assert live["nodes"][0]["held"] == 4
    for name in ("printed", "printed.gz", "folder"):
        assert answer("usage", "--from-file", tmp_path / name) == live, name
    assert "only some namespaces" not in run("usage", "--from-file", "-", input=text).stderr


def test_a_dump_of_the_default_namespaces_is_warned_of(plane, tmp_path):
    (tmp_path / "printed").write_text(plane.tool("kubectl", "cluster-info", "dump").stdout)
    plane.tool("kubectl", "cluster-info", "dump", "--output-directory", tmp_path / "folder")
    for name in ("printed", "folder"):
        assert "cluster-info dump --all-namespaces" in run("usage", "--from-file", tmp_path / name).stderr


@pytest.mark.parametrize("kinds", ["nodes", "pods", "nodes,pods"])
def test_describe_is_named(plane, tmp_path, kinds):
    (tmp_path / "described").write_text(plane.tool("kubectl", "describe", kinds, "-A").stdout)
    with pytest.raises(GpusliceError, match="output of `kubectl describe`"):
        answer("usage", "--from-file", tmp_path / "described")
