"""Printing. Names come from outside, so nothing in them may reach the terminal as a control code."""

import csv
import json
import logging
import math
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import TYPE_CHECKING, Any

from gpuslice.wording import number

if TYPE_CHECKING:
    from rich.console import Console
    from rich.text import Text

SIMULATED = "this is the demo's simulated fleet"


def printable(text: str) -> str:
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def say(text: str = "") -> None:
    print(printable(text), flush=True)


def say_lines(lines: Iterable[str]) -> None:
    print("\n".join(map(printable, lines)), flush=True)


def warn(text: str, severity: str = "warning") -> None:
    print(f"{severity}: {printable(text)}", file=sys.stderr, flush=True)


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2))


def print_large_json(value: Any) -> None:
    """The same values, in a tenth of the time. The node's commands do without, as they run where msgspec is missing."""
    import msgspec

    text = msgspec.json.format(msgspec.json.encode(value), indent=2)
    sys.stdout.buffer.writelines([text if text.isascii() else _as_ascii(text.decode()).encode(), b"\n"])


def print_json_stream(document: Mapping[str, Any]) -> None:
    """A value may be an iterator, too long to keep. Its items are written as they come, each on one line."""
    write = sys.stdout.write
    for position, (key, value) in enumerate(document.items()):
        write(f"{',' if position else '{'}\n  {json.dumps(key)}: ")
        if isinstance(value, Iterator):
            separator = "["
            while items := list(islice(value, 1000)):
                write(f"{separator}\n    {_ascii_json_lines(items)}")
                separator = ","
            write(separator.strip(","))
            write("\n  ]")
        else:
            write(json.dumps(value, indent=2).replace("\n", "\n  "))
    write("\n}\n")


def _ascii_json_lines(items: Iterable[Any]) -> str:
    """msgspec takes a tenth of the time of `json`, but leaves characters beyond ASCII as they are."""
    import msgspec

    return _as_ascii(b",\n    ".join(map(msgspec.json.encode, items)).decode())


def _as_ascii(text: str) -> str:
    return text if text.isascii() else re.sub(r"[^\0-\x7f]+", lambda found: json.dumps(found[0])[1:-1], text)


def print_csv(rows: Iterable[Sequence[object]]) -> None:
    cleaned = ([printable(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
    csv.writer(sys.stdout, lineterminator="\n").writerows(cleaned)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], console: "Console | None" = None) -> None:
    """Columns as kubectl prints them: never wrapped or cut, so that grep and awk work.

    A table for a console is for people. Its numbers are rounded and stand to the right, a cell may be rich's Text, and
    a last column with no title is a bar, which a narrow terminal does without.
    """
    if console is None:
        columns = [_pad(title, cells, for_people=False) for title, *cells in zip(header, *rows, strict=True)]
        print("\n".join("   ".join(row).rstrip() for row in zip(*columns, strict=True)))
        return
    for line in table_lines(header, rows, console.width):
        console.print(line, soft_wrap=True)


def table_lines(header: Sequence[str], rows: Iterable[Sequence[object]], width: float = math.inf) -> list["Text"]:
    from rich.text import Text  # A pipe does not pay for importing rich.

    table, gap, lines = [header, *rows], "  ", []
    columns = [_pad(title, cells, for_people=True) for title, *cells in zip(*table, strict=True)]
    if not header[-1] and len(gap.join(column[0] for column in columns)) > width:
        del columns[-1]
    table[0] = [Text(style="bold")] * len(header)
    for cells, padded in zip(table, zip(*columns, strict=True), strict=True):
        line = Text(gap).join(
            Text(text, cell.style, spans=cell.spans) if isinstance(cell, Text) else Text(text)
            for cell, text in zip(cells, padded, strict=False)
        )
        line.rstrip()
        lines.append(line)
    return lines


def _pad(title: object, cells: Sequence[object], *, for_people: bool) -> list[str]:
    """A column's title and cells, as text of one width."""
    to_right = for_people and all(isinstance(cell, int | float | None) for cell in cells)
    if for_people:
        cells = [number(round(cell, 2)) if isinstance(cell, float) else cell for cell in cells]
    texts = [printable("-" if cell is None else str(cell)) for cell in (title, *cells)]
    width = max(map(len, texts))
    return [text.rjust(width) if to_right else text.ljust(width) for text in texts]


class _OneLine(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        return printable(super().formatMessage(record))


def start_logging(level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_OneLine("%(asctime)s %(levelname)s %(message)s", "%Y-%m-%dT%H:%M:%S%z"))
    logging.basicConfig(level=logging.ERROR, handlers=[handler])
    logging.getLogger("gpuslice").setLevel(level.upper())
