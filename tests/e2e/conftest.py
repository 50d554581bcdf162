from pathlib import Path

import pytest

from tests.support.control_plane import ControlPlane
from tests.support.driver import uuid
from tests.support.kubelet import replicas
from tests.support.programs import missing
from tests.support.real_node import SOCKET, DevicePlugin, RealNode
from tests.support.sandbox import HOSTNAME, is_inside


@pytest.fixture(scope="session")
def _machine(tmp_path_factory):
    if not is_inside():
        missing("these tests need private namespaces and root; run `make e2e`")
    with ControlPlane(tmp_path_factory.mktemp("control-plane")) as plane:
        machine = RealNode(plane, tmp_path_factory.mktemp("node"))
        yield machine
        machine.stop()


@pytest.fixture
def machine(_machine):
    yield _machine
    _machine.empty()


@pytest.fixture
def device_plugin(machine):
    """Two cards with four replicas each."""
    plugin = DevicePlugin(machine.plane, replicas(uuid(0), 4) + replicas(uuid(1), 4)).start()
    yield plugin
    plugin.stop()


@pytest.fixture
def start_here(machine, driver, start):
    """Starts the node exporter on the sandbox's kubelet and real /proc."""

    def start_here(*flags):
        assert Path(SOCKET).exists()
        wiring = ["--node-name", HOSTNAME, "--kubeconfig", machine.plane.kubeconfig, "--kubelet-socket", SOCKET]
        return start("node", *wiring, "--interval", "300ms", *flags, env=driver.environment).ready()

    return start_here
