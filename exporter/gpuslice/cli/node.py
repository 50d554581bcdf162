"""`gpuslice node`."""

import socket
from typing import TYPE_CHECKING, Annotated

import typer

from gpuslice.cli import options
from gpuslice.cli.options import Part, duration, size
from gpuslice.cli.output import start_logging
from gpuslice.cli.system import require_linux
from gpuslice.model.probe import Mode, Policy

if TYPE_CHECKING:
    from gpuslice.sources.kubernetes.kubeconfig.target import Target

_DEFAULT = Policy()
_SHORTEST_PROBE_LIFE = 30.0
"""A round and the reading before it take their time, however short --probe-interval is."""


def _uuids(text: str) -> str:
    if not all(uuid.strip().startswith(("GPU-", "MIG-")) for uuid in text.split(",")):
        raise typer.BadParameter(f"{text!r} is not a device's UUID; `gpuslice info` shows them")
    return text


Probe = Annotated[
    Mode, typer.Option(help="When to measure contention. auto does so on time-sliced devices with two or more tenants.")
]


def node(
    node_name: options.NodeName = None,
    web_listen_address: options.ListenAddress = ":19477",
    web_config_file: options.WebConfigFile = None,
    interval: Annotated[float, duration("How often to read the kubelet and NVML.", "5s")] = 5.0,
    stale_after: options.StaleAfter = None,
    kubelet_socket: options.KubeletSocket = options.DEFAULT_KUBELET_SOCKET,
    disable: options.Disable = None,
    team_label: options.TeamLabel = "",
    extra_resource: options.ExtraResource = None,
    renamed_resource: options.RenamedResource = None,
    dra_driver: options.DraDriver = None,
    probe: Probe = Mode.AUTO,
    probe_interval: Annotated[
        float, duration("The time between the probe's rounds of pings, if the budget allows.", "15s")
    ] = 15.0,
    probe_min_free: Annotated[int, size("Probe only a device with this much memory free.", "2Gi")] = _DEFAULT.min_free,
    probe_min_free_integrated: Annotated[
        int, size("Probe an integrated GPU only while the host has this much memory free.", "1Gi")
    ] = _DEFAULT.min_free_integrated,
    probe_settle: Annotated[
        float, duration("Before probing, wait until the tenants' memory has been steady for this long.", "30s")
    ] = _DEFAULT.settle,
    probe_patience: Annotated[
        float, duration("Where memory never settles, probe once no tenant has come or gone for this long.", "3m")
    ] = _DEFAULT.patience,
    probe_max_workers: Annotated[
        int, typer.Option(min=0, help="The most devices to probe on this node.")
    ] = _DEFAULT.max_workers,
    probe_device: Annotated[
        list[str] | None,
        typer.Option(parser=_uuids, metavar="UUID", help="Probe only this device, and leave the others. Repeatable."),
    ] = None,
    probe_timeout: Annotated[float, duration("Kill a worker whose launch takes longer than this.", "10s")] = 10.0,
    probe_exit_wait: Annotated[
        float, duration("When told to stop, wait up to this long for a tenant whose memory is still changing.", "25s")
    ] = 25.0,
    driver_timeout: options.DriverTimeout = 20.0,
    path_procfs: options.ProcRoot = "/proc",
    kubeconfig: options.Kubeconfig = None,
    context: options.KubeContext = None,
    api_timeout: options.ApiTimeout = 30.0,
    api_silence: options.ApiSilence = 75.0,
    log_level: options.LogLevel = options.LogLevel.INFO,
    config: options.Config = None,
) -> None:
    """Serve this node's GPU units, devices, tenants and contention."""
    require_linux("node")
    from gpuslice.server.node import NodeExporter
    from gpuslice.server.node_sources import NodeSources, counting_failures
    from gpuslice.server.polling import Polled
    from gpuslice.server.prober import Prober
    from gpuslice.server.refresh import Refresher
    from gpuslice.server.run import run
    from gpuslice.server.web.http import Server
    from gpuslice.sources.driver import Cuda, Nvml
    from gpuslice.sources.health import Health
    from gpuslice.sources.procfs import Procfs

    start_logging(log_level)
    name, off = node_name or socket.gethostname(), set(disable or ())
    resources = options.gpu_resources(extra_resource, dra_driver, renamed_resource)
    # A poll's sources answer a moment apart, and a round of the probe ends half a second after its reading.
    refresher = Refresher(stale_after, coalesce=min(0.5, interval / 10))
    polled_life = stale_after or 3 * interval
    sources = NodeSources(Procfs(path_procfs))
    if target := _find_cluster(kubeconfig, context):
        from gpuslice.sources.kubernetes.api.connection import Connection
        from gpuslice.sources.kubernetes.one_node import LocalObjects, LocalSlices, WatchedTeams
        from gpuslice.sources.kubernetes.shared_claims import SharedClaims

        name = node_name or name.lower()  # as the kubelet names its node
        connection, watched_life = Connection(target, api_timeout), stale_after or options.API_STALE_AFTER
        health = Health("kubernetes", watched_life, refresher.notify)
        sources.objects = LocalObjects(connection, name, resources, health, api_silence)
        if team_label:
            health = Health("namespaces", watched_life, refresher.notify)
            sources.teams = WatchedTeams(connection, team_label, health, api_silence)
        if Part.DRA not in off:
            health = Health("dra", watched_life, refresher.notify)
            sources.slices = LocalSlices(connection, name, resources, health, api_silence)
            sources.claims = SharedClaims(connection, health)
    if kubelet_socket and Part.KUBELET not in off:
        from gpuslice.sources.kubelet.client import Kubelet

        health = Health("kubelet", polled_life, refresher.notify, interval)
        sources.kubelet = Polled(health, interval, Kubelet(kubelet_socket, resources).read)
    if Part.NVML not in off:
        health = Health("nvml", polled_life, refresher.notify, interval)
        nvml = Nvml(sources.procfs, driver_timeout, gpm=Part.GPM not in off)
        sources.nvml = Polled(health, interval, counting_failures(nvml.read, health), rest=lambda reading: reading.rest)
    if Part.CUDA not in off:
        cuda, health = Cuda(driver_timeout), Health("cuda", polled_life, refresher.notify)
        sources.cuda = Polled(health, interval, lambda: cuda.read(sources.nvml_once_tried()), static=True)

    policy = Policy(
        Mode.OFF if Part.CUDA in off else probe,
        probe_interval,
        probe_min_free,
        probe_min_free_integrated,
        probe_settle,
        probe_patience,
        probe_max_workers,
        frozenset(uuid.strip() for value in probe_device or () for uuid in value.split(",")),
    )
    probe_life = max(3 * probe_interval, _SHORTEST_PROBE_LIFE)
    exporter = NodeExporter(name, resources, sources, Prober(policy, probe_timeout, probe_life, refresher.notify))
    server = Server(*options.split_address(web_listen_address), refresher, web_config_file)
    run(
        exporter,
        refresher,
        server,
        f"node {name}" + ("" if target else ", with no cluster"),
        exporter.leave,
        probe_exit_wait,
    )


def _find_cluster(kubeconfig: str | None, context: str | None) -> "Target | None":
    """With `--kubeconfig ""`, the libraries for a cluster need not be installed."""
    if kubeconfig == "":
        return None
    from gpuslice.sources.kubernetes.kubeconfig.target import find_cluster

    return find_cluster(kubeconfig, context)
