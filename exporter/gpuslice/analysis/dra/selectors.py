"""Device selectors, evaluated by cel-python with the functions that Kubernetes adds for them."""

import re
from collections import defaultdict
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any

from gpuslice.model.claims import SliceDevice, Version
from gpuslice.model.quantity import parse_quantity

# With these, an expression can read an attribute without naming it.
_INDIRECT = re.compile(r"""\.(all|exists|exists_one|map|filter)\(|size\(|[+{]|[\w\]]\[\s*[^'"\s]""")
_SEMVER = re.compile(r"(\d+)\.(\d+)\.(\d+)", re.ASCII)

_Fields = tuple[tuple[str, str, Any], ...]
"""Each name, its type and its value. To a cache, True would otherwise be 1."""


class UnknowableError(Exception):
    """The answer would be a guess. The text says why."""


def matches(expression: str, device: SliceDevice) -> bool:
    """An evaluation takes a millisecond, so devices that agree in all that the expression names share one."""
    everything = _reads_indirectly(expression)

    def named(name: str) -> bool:
        return everything or name.rpartition("/")[2] in expression

    attributes = tuple((name, type(value).__name__, value) for name, value in device.attributes.items() if named(name))
    capacity = tuple((name, "int", each.value) for name, each in device.capacity.items() if named(name))
    result = _evaluate(expression, device.key.driver, device.shareable, attributes, capacity)
    if isinstance(result, str):
        raise UnknowableError(f"gpuslice cannot evaluate the selector `{' '.join(expression.split())}`: {result}")
    return result


@lru_cache(maxsize=256)
def _reads_indirectly(expression: str) -> bool:
    return bool(_INDIRECT.search(expression))


@lru_cache(maxsize=65536)
def _evaluate(expression: str, driver: str, shareable: bool, attributes: _Fields, capacity: _Fields) -> bool | str:
    import celpy  # It takes a third of a second and 20 MiB, which a cluster with no waiting claim is spared.

    types = celpy.celtypes

    def domains(fields: _Fields, convert: Callable[[Any], Any]) -> Any:
        grouped: dict[str, dict[str, Any]] = defaultdict(dict)
        # To Kubernetes a domain that the device lacks is empty, not an error.
        grouped.update(
            {domain: {} for domain in re.findall(r"""(?:attributes|capacity)\[\s*['"]([^'"]*)""", expression)}
        )
        for name, _, value in fields:
            domain, _, bare = name.rpartition("/")
            grouped[domain or driver][types.StringType(bare)] = convert(value)
        return types.MapType({types.StringType(domain): types.MapType(own) for domain, own in grouped.items()})

    try:
        device = {
            "driver": types.StringType(driver),
            "allowMultipleAllocations": types.BoolType(shareable),
            "attributes": domains(attributes, lambda v: _semver(v) if isinstance(v, Version) else celpy.json_to_cel(v)),
            "capacity": domains(capacity, types.IntType),
        }
        result = _program(expression).evaluate(
            {"device": types.MapType({types.StringType(k): v for k, v in device.items()})}
        )
    except celpy.CELParseError:
        return "its syntax is beyond the CEL library"
    except Exception as error:  # The library lets a function's own errors through.
        return str(error.args[0] if error.args else error).partition(" (in activation")[0][:200]
    return bool(result) if isinstance(result, types.BoolType | bool) else "it gives no boolean"


def _semver(text: str) -> Any:
    """A version becomes a number that sorts alike. A pre-release stays text, and so compares with nothing."""
    from celpy.celtypes import IntType, StringType

    match = _SEMVER.fullmatch(text)
    return IntType(int("".join(part.zfill(6) for part in match.groups()))) if match else StringType(text)


@lru_cache(maxsize=256)
def _program(expression: str) -> Any:
    environment, functions = _environment()
    return environment.program(environment.compile(expression), functions)


@cache
def _environment() -> tuple[Any, dict[str, Any]]:
    import celpy
    from celpy.celtypes import BoolType, IntType, StringType

    def compare(left: Any, right: Any) -> int:
        if not (isinstance(left, int) and isinstance(right, int)):
            raise TypeError("only quantities and plain versions can be compared")
        return (int(left) > int(right)) - (int(left) < int(right))

    return celpy.Environment(), {
        "quantity": lambda text: IntType(int(parse_quantity(text) * 1000)),
        "semver": _semver,
        "compareTo": lambda left, right: IntType(compare(left, right)),
        "isGreaterThan": lambda left, right: BoolType(compare(left, right) > 0),
        "isLessThan": lambda left, right: BoolType(compare(left, right) < 0),
        "major": lambda version: IntType(int(version) // 10**12),
        "minor": lambda version: IntType(int(version) // 10**6 % 10**6),
        "patch": lambda version: IntType(int(version) % 10**6),
        "lowerAscii": lambda text: StringType(text.encode().lower().decode()),
        "upperAscii": lambda text: StringType(text.encode().upper().decode()),
    }
