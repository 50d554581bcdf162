"""Failures that a user can act on. Their text names the cause and the next step."""

from enum import StrEnum

NRI_ADVICE = "in the GPU Operator's NRI mode, follow deploy/examples/gpu-operator-nri.yaml instead"
"""It goes with any advice to set runtimeClassName, which in that mode leaves the pod with no driver."""


class GpusliceError(Exception):
    """The command could not answer."""


class UsageError(GpusliceError):
    """A flag, variable or config key is wrong."""


class Reason(StrEnum):
    """Why a source is down."""

    MISSING = "missing"
    LOST_ACCESS = "lost_access"
    UNREACHABLE = "unreachable"
    TIMEOUT = "timeout"
    UNAUTHORIZED = "unauthorized"
    FORBIDDEN = "forbidden"
    RATE_LIMITED = "rate_limited"
    NOT_SERVED = "not_served"
    UNKNOWN_NODE = "unknown_node"
    ERROR = "error"


class SourceError(GpusliceError):
    def __init__(self, message: str, reason: Reason = Reason.ERROR) -> None:
        super().__init__(message)
        self.reason = reason
