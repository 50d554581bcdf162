"""`--config FILE.yaml`: defaults for flags, so that flags beat variables, which beat the file."""

import difflib
from collections.abc import Iterator
from typing import Any

import typer

from gpuslice.model.errors import GpusliceError, UsageError


def apply_config(ctx: typer.Context, path: str | None) -> str | None:
    if not path:
        return path
    from gpuslice.sources.documents import read_documents

    try:
        documents = read_documents(path)
    except GpusliceError as error:
        raise UsageError(f"bad --config: {error}") from None
    if len(documents) > 1 or not all(isinstance(document, dict) for document in documents):
        raise UsageError(f"{path} must be one mapping of flag names to values, such as `interval: 5s`")

    # One file may serve several commands, so a key is unknown only if no command has it.
    root: Any = ctx.find_root().command
    known = {flag: None for command in root.commands.values() for flag in _flags(command)} | _flags(ctx.command)
    spellings = {_plain(flag): flag for flag in known}
    defaults: dict[str, Any] = {}
    for key, value in _flatten(documents[0] if documents else {}, ""):
        if (flag := spellings.get(_plain(key))) is None:
            near = difflib.get_close_matches(key, known, n=1)
            advice = f"did you mean {near[0]!r}?" if near else "keys are the flags in --help, without their dashes"
            raise UsageError(f"{path}: unknown key {key!r}; {advice}")
        option: Any = known[flag]
        if option is None or value is None:
            continue
        if option.name in defaults:
            raise UsageError(f"{path}: {flag!r} is set twice; remove one")
        try:
            defaults[option.name] = _as_flag_value(value, option)
            option.process_value(ctx, defaults[option.name])
        except (typer.BadParameter, ValueError) as error:
            raise UsageError(f"{path}: bad value for {key!r}: {getattr(error, 'message', error)}") from None
    ctx.default_map = defaults
    return path


def _flags(command: Any) -> dict[str, Any]:
    return {
        name[2:]: option
        for option in command.params
        for name in option.opts
        if name.startswith("--") and name != "--config"
    }


def _plain(key: str) -> str:
    return "".join(character for character in key.lower() if character not in "-_.")


def _flatten(mapping: dict[Any, Any], prefix: str, depth: int = 0) -> Iterator[tuple[str, Any]]:
    for key, value in mapping.items():
        if isinstance(value, dict) and depth < 3:
            yield from _flatten(value, f"{prefix}{key}.", depth + 1)
        else:
            yield f"{prefix}{key}", value


def _as_flag_value(value: Any, option: Any) -> Any:
    if option.multiple:
        return [_as_text(item) for item in (value if isinstance(value, list) else [value])]
    return _as_text(value)


def _as_text(value: Any) -> str:
    if isinstance(value, list | dict):
        raise ValueError("it takes one plain value")
    # YAML reads a bare `off` as false.
    return ("on" if value else "off") if isinstance(value, bool) else str(value).strip()
