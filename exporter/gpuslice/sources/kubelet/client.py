"""Asks the kubelet which device ids it has, and who has them."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

# Both must be set before gRPC loads. Its fork handlers only get in the way of a parent whose children exec at once.
os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")
os.environ.setdefault("GRPC_VERBOSITY", "NONE")

import grpc
from google.protobuf.message import DecodeError

from gpuslice.model.device_key import DeviceKey
from gpuslice.model.errors import Reason, SourceError
from gpuslice.model.kubelet import Assignment, Claimed, KubeletReading, Unit
from gpuslice.model.pods import PodRef
from gpuslice.model.resources import GpuResources
from gpuslice.sources.kubelet.messages import SERVICE, AllocatableReply, ListReply

MAX_REPLY = 32 * 2**20

_OPTIONS = (
    ("grpc.max_receive_message_length", MAX_REPLY),
    ("grpc.default_authority", "localhost"),
    ("grpc.enable_http_proxy", 0),
    # A shared pool would hand a new channel the old one's reconnection backoff, of up to two minutes.
    ("grpc.use_local_subchannel_pool", 1),
)


class Kubelet:
    def __init__(self, socket: str, resources: GpuResources, timeout: float = 10.0) -> None:
        self._socket = Path(socket.removeprefix("unix://")).absolute()
        self._resources = resources
        self._timeout = timeout
        self._channel: grpc.Channel | None = None
        self._replies: tuple[bytes | None, bytes] | None = None
        self._reading = KubeletReading()

    def read(self) -> KubeletReading:
        try:
            replies = self._ask()
            if replies != self._replies:
                self._reading = decode(*replies, self._resources)
                self._replies = replies
        except (grpc.RpcError, DecodeError) as error:
            if self._channel:
                self._channel.close()
            self._channel = None
            raise self._explain(error) from None
        return self._reading

    def _ask(self) -> tuple[bytes | None, bytes]:
        channel = self._channel = self._channel or grpc.insecure_channel(f"unix:{self._socket}", _OPTIONS)

        def call(method: str) -> bytes:
            # An empty request is no bytes at all.
            stub: grpc.UnaryUnaryMultiCallable[bytes, bytes] = channel.unary_unary(f"{SERVICE}/{method}")
            return stub(b"", timeout=self._timeout)

        listed = call("List")
        try:
            return call("GetAllocatableResources"), listed
        except grpc.RpcError as error:
            # Old kubelets lack the call, or have it behind a feature gate.
            if error.code() == grpc.StatusCode.UNIMPLEMENTED or "disabled" in (error.details() or ""):
                return None, listed
            raise

    def _explain(self, error: Exception) -> SourceError:
        where = f"the kubelet's socket {self._socket}"
        try:
            self._socket.stat()
            if not os.access(self._socket, os.W_OK):
                raise PermissionError
        except PermissionError:
            return SourceError(f"no permission for {where}; run as uid 0", Reason.FORBIDDEN)
        except OSError:
            fix = "set --kubelet-socket (chart value kubeletPath), or pass --disable kubelet"
            return SourceError(f"{where} does not exist; {fix}", Reason.MISSING)
        if not isinstance(error, grpc.RpcError):
            return SourceError(f"{where} gave a reply that is not pod resources; check --kubelet-socket")
        if error.code() == grpc.StatusCode.RESOURCE_EXHAUSTED:
            if "larger than max" in (error.details() or ""):
                return SourceError(f"{where} sent over {MAX_REPLY >> 20} MiB; advertise fewer device ids")
            return SourceError(f"{where} is rate-limiting us; raise --interval", Reason.RATE_LIMITED)
        if error.code() == grpc.StatusCode.DEADLINE_EXCEEDED:
            return SourceError(f"{where} did not answer in {self._timeout:g}s; check the kubelet", Reason.TIMEOUT)
        return SourceError(
            f"cannot read {where} ({error.code().name}); check that the kubelet runs, and mount the socket's "
            "folder, since the socket itself is replaced at each restart",
            Reason.UNREACHABLE,
        )


def decode(allocatable: bytes | None, listed: bytes, resources: GpuResources) -> KubeletReading:
    def units(groups: Iterable[Any]) -> list[Unit]:
        return [Unit(group.resource, each) for group in groups if group.resource in resources for each in group.ids]

    containers = [
        (PodRef(pod.namespace, pod.name), each) for pod in ListReply.FromString(listed).pods for each in pod.containers
    ]
    return KubeletReading(
        None if allocatable is None else tuple(units(AllocatableReply.FromString(allocatable).devices)),
        tuple(
            Assignment(pod, container.name, unit) for pod, container in containers for unit in units(container.devices)
        ),
        tuple(
            Claimed(pod, container.name, DeviceKey(device.driver, device.pool, device.name))
            for pod, container in containers
            for claim in container.claims
            for device in claim.devices
            if device.driver in resources.drivers
        ),
    )
