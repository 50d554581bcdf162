"""`gpuslice doctor`."""

import socket
from dataclasses import asdict
from enum import StrEnum
from typing import Annotated

import typer

from gpuslice.cli import options
from gpuslice.cli.node import Probe
from gpuslice.cli.output import print_json, print_table
from gpuslice.cli.system import require_linux
from gpuslice.model.probe import Mode


class Role(StrEnum):
    NODE = "node"
    CLUSTER = "cluster"


def doctor(
    role: Annotated[
        Role, typer.Option("--for", envvar="GPUSLICE_FOR", help="Check the sources of this exporter.")
    ] = Role.NODE,
    output: options.Output = options.Format.TABLE,
    node_name: options.NodeName = None,
    kubelet_socket: options.KubeletSocket = options.DEFAULT_KUBELET_SOCKET,
    probe: Probe = Mode.AUTO,
    extra_resource: options.ExtraResource = None,
    renamed_resource: options.RenamedResource = None,
    dra_driver: options.DraDriver = None,
    driver_timeout: options.DriverTimeout = 20.0,
    path_procfs: options.ProcRoot = "/proc",
    kubeconfig: options.Kubeconfig = None,
    context: options.KubeContext = None,
    api_timeout: options.ApiTimeout = 30.0,
    config: options.Config = None,
) -> None:
    """Check each source, and say how to mend it. Makes no CUDA context, and exits 1 if a check fails."""
    if role is Role.NODE:
        require_linux("doctor", "--for cluster checks your access to a cluster from here")
    from gpuslice.sources.checks import check_cluster, check_kubelet, check_machine
    from gpuslice.sources.procfs import Procfs

    node = (node_name or socket.gethostname().lower()) if role is Role.NODE else None
    checks = list(check_cluster(kubeconfig, context, api_timeout, node))
    if node:
        resources = options.gpu_resources(extra_resource, dra_driver, renamed_resource)
        checks.append(check_kubelet(kubelet_socket, resources))
        checks += check_machine(
            Procfs(path_procfs),
            driver_timeout,
            probe=probe is not Mode.OFF,
            kubelet_socket=kubelet_socket,
            resources=resources,
        )
    if output is options.Format.JSON:
        print_json({"checks": [asdict(check) for check in checks]})
    else:
        print_table(("CHECK", "RESULT", "DETAIL"), ((check.name, check.status, check.detail) for check in checks))
    if any(check.status == "failed" for check in checks):
        raise typer.Exit(1)
