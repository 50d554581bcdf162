"""Options that several commands share."""

import math
import re
from enum import StrEnum
from typing import Annotated, Any

import typer

from gpuslice.cli.config import apply_config
from gpuslice.model.frozen import FrozenMap
from gpuslice.model.quantity import parse_duration, parse_quantity
from gpuslice.model.resources import NVIDIA_DRIVER, FractionNames, GpuResources

API_STALE_AFTER = 300.0
DEFAULT_KUBELET_SOCKET = "/var/lib/kubelet/pod-resources/kubelet.sock"


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"


class Part(StrEnum):
    KUBELET = "kubelet"
    NVML = "nvml"
    CUDA = "cuda"
    GPM = "gpm"
    DRA = "dra"
    DRA_DEVICES = "dra-devices"


class Severity(StrEnum):
    DEBUG = "debug"
    INFO = "info"
    WARN = "warn"
    ERROR = "error"


def _seconds(value: str | float) -> float:
    try:
        seconds = parse_duration(value) if isinstance(value, str) else value
    except ValueError as error:
        raise typer.BadParameter(str(error)) from None
    if not 0 < seconds <= 366 * 86400:
        raise typer.BadParameter(f"{value} must be above zero, and at most 366d")
    return seconds


def _bytes(value: str | int) -> int:
    try:
        count = math.ceil(parse_quantity(str(value)))
    except ValueError as error:
        raise typer.BadParameter(str(error)) from None
    if count < 0:
        raise typer.BadParameter(f"{value} must not be negative")
    return count


def duration(help: str, default: str | bool = False) -> Any:
    return typer.Option(parser=_seconds, metavar="DURATION", help=help, show_default=default)


def size(help: str, default: str) -> Any:
    return typer.Option(parser=_bytes, metavar="SIZE", help=help, show_default=default)


def split_address(address: str) -> tuple[str, int]:
    host, colon, port = address.rpartition(":")
    if not (colon and port.isascii() and port.isdigit() and len(port) < 6 and int(port) < 65536 and host.isascii()):
        raise typer.BadParameter(f"{address!r} is not HOST:PORT; write it like 127.0.0.1:19477, or :19477 for all")
    return host.removeprefix("[").removesuffix("]"), int(port)


def _address(address: str) -> str:
    split_address(address)
    return address


def _resource_name(text: str) -> str:
    if not all("/" in name.strip("/ ") for name in text.split(",")):
        raise typer.BadParameter(f"{text!r} is not an extended resource; write it like example.com/gpu")
    return text


def _renaming(text: str) -> str:
    from gpuslice.integrations import INTEGRATIONS

    known = [name for each in INTEGRATIONS.every(FractionNames) for name in each]
    for pair in text.split(","):
        usual, _, name = pair.strip().partition("=")
        if usual not in known or "/" not in name.strip("/ "):
            raise typer.BadParameter(f"{pair!r} is not USUAL=NAME, where USUAL is one of {', '.join(known)}")
    return text


def _label_key(text: str) -> str:
    if text and not re.fullmatch(
        r"([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?", text, re.ASCII
    ):
        raise typer.BadParameter(f"{text!r} is not a label's key; write it like team or example.com/team")
    return text


def names(values: list[str] | None) -> frozenset[str]:
    return frozenset(name.strip() for value in values or () for name in value.split(","))


def gpu_resources(extra: list[str] | None, drivers: list[str] | None, renamed: list[str] | None = None) -> GpuResources:
    from gpuslice.integrations import INTEGRATIONS

    pairs = FrozenMap({usual: name for usual, _, name in (pair.partition("=") for pair in names(renamed))})
    return GpuResources(INTEGRATIONS, names(extra), names(drivers) | {NVIDIA_DRIVER}, pairs)


Config = Annotated[
    str | None,
    typer.Option(metavar="FILE", is_eager=True, callback=apply_config, help="A YAML file of defaults for these flags."),
]
Kubeconfig = Annotated[
    str | None,
    typer.Option(
        metavar="FILE",
        help="The kubeconfig to use. The default is KUBECONFIG, then ~/.kube/config, then the pod's service account. "
        "An empty value means no cluster.",
    ),
]
KubeContext = Annotated[str | None, typer.Option(metavar="NAME", help="The kubeconfig context to use.")]
ApiTimeout = Annotated[float, duration("How long to wait for the API server's answer.", "30s")]
ApiSilence = Annotated[float, duration("Reopen a watch that was silent for this long, to see if it is dead.", "75s")]
ExtraResource = Annotated[
    list[str] | None,
    typer.Option(parser=_resource_name, metavar="NAME", help="Another resource to count as a GPU. Repeatable."),
]
RenamedResource = Annotated[
    list[str] | None,
    typer.Option(
        parser=_renaming,
        metavar="USUAL=NAME",
        help="A HAMi or Volcano resource's name here, such as nvidia.com/gpumem=a.io/mem. Repeatable.",
    ),
]
DraDriver = Annotated[
    list[str] | None, typer.Option(metavar="NAME", help="Another DRA driver whose devices count as GPUs. Repeatable.")
]
FromFile = Annotated[
    list[str] | None,
    typer.Option(
        metavar="FILE",
        help="Read a saved cluster: `kubectl get nodes,pods -A -o json` or yaml, gzipped or not, "
        "or a `kubectl cluster-info dump`. Repeatable.",
    ),
]
Demo = Annotated[bool, typer.Option("--demo", help="Answer about the simulated fleet of `gpuslice demo`.")]
DryRun = Annotated[
    bool,
    typer.Option(
        "--dry-run/--no-dry-run", help="With -f, have the API server admit each pod template. It stores nothing."
    ),
]
PoolLabel = Annotated[
    str | None, typer.Option(metavar="LABEL", help="The node label that names a pool. The default is the GPU product.")
]
TeamLabel = Annotated[
    str,
    typer.Option(
        parser=_label_key,
        metavar="KEY",
        show_default=False,
        help="The label that names a team, on a pod or else on its namespace.",
    ),
]
Output = Annotated[Format, typer.Option("--output", "-o", help="The output format.")]
ListenAddress = Annotated[
    str, typer.Option("--web.listen-address", parser=_address, metavar="HOST:PORT", help="Where to serve.")
]
LogLevel = Annotated[Severity, typer.Option("--log.level", help="The least severe messages to log.")]
StaleAfter = Annotated[
    float | None,
    duration(
        "How long values stay once their source fails or the analysis falls behind. "
        "The default is 5m for the API server, three intervals for the other sources, and 2m for the analysis."
    ),
]
NodeName = Annotated[
    str | None,
    typer.Option(
        envvar=["GPUSLICE_NODE_NAME", "NODE_NAME"],
        show_envvar=False,
        metavar="NAME",
        help="This node's name in the cluster. The default is NODE_NAME, then the hostname.",
    ),
]
KubeletSocket = Annotated[str, typer.Option(metavar="PATH", help="The kubelet's pod-resources socket.")]
ProcRoot = Annotated[str, typer.Option("--path.procfs", metavar="PATH", help="Where the host's /proc is mounted.")]
DriverTimeout = Annotated[
    float, duration("Kill a read of the driver after this long. Starting the driver may take ten times as long.", "20s")
]
WebConfigFile = Annotated[
    str | None,
    typer.Option("--web.config.file", metavar="FILE", help="TLS and basic auth, as other exporters take them."),
]
OpenApi = Annotated[
    bool,
    typer.Option(
        "--open-api",
        help="Show pods' details, under /api/ and on the page, to everyone. "
        "Otherwise only callers at 127.0.0.1 or ::1, and those whom the web config authenticates, get them.",
    ),
]
Disable = Annotated[
    list[Part] | None,
    typer.Option(metavar="|".join(Part), help="Switch off a source, or the series for each DRA device. Repeatable."),
]
