"""Numbers and lists in sentences."""

from collections.abc import Iterable
from datetime import UTC, datetime

from gpuslice.model.quantity import format_bytes


def number(value: float) -> float:
    """Whole numbers as integers, and shares of a device without float noise."""
    return whole if value == (whole := int(value)) else round(value, 4)


def counted(count: float, noun: str) -> str:
    return f"{count:g} {noun}" + ("" if count == 1 else "s")


def are(count: float, noun: str) -> str:
    return f"{counted(count, noun)} {'is' if count == 1 else 'are'}"


def some(names: Iterable[str], most: int = 3) -> str:
    listed = list(dict.fromkeys(names))
    return ", ".join(listed[:most]) + (f" and {len(listed) - most} more" if len(listed) > most else "")


def amount_of(resource: str, amount: int) -> str:
    amount = max(0, amount)
    if resource.startswith("limits."):
        return f"{amount_of(resource.removeprefix('limits.'), amount)} in limits"
    if resource == "cpu":
        return f"{amount / 1000:g} CPU"
    if resource in ("memory", "ephemeral-storage", "storage") or resource.startswith("hugepages-"):
        return f"{format_bytes(amount)} of {resource}"
    return counted(amount, "pod slot") if resource == "pods" else f"{amount} {resource}"


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1000:.2f} ms" if seconds < 0.001 else f"{seconds * 1000:.1f} ms"
