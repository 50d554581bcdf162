"""The reference pages that are written from the code."""

import importlib
import pkgutil
from collections.abc import Iterable, Sequence
from enum import Enum
from typing import Any

from typer.main import get_command

import gpuslice.metrics
from alerts.source.rules import ALERTS
from gpuslice.cli.main import app
from gpuslice.metrics.declare import PREFIX, Metric

_NOTICE = "<!-- Written by `make generate`. Do not edit. -->"
_METRICS = f"""{_NOTICE}
# Metrics

Every name starts with `{PREFIX}`. An unknown value has no series, and an unknown label is left out. `resource` keeps
its Kubernetes spelling. `uuid` is the driver's, or the kubelet's id where that cannot be resolved.

`cluster` publishes the pending, pool and DRA families, and `node` the rest; both publish the exporters' own. The two
never publish the same series, but two copies of one overlap in a rollout, so take a `max by` before you sum. Never add
units of different resources: `node_gpus_per_unit` and `pod_held_gpus` convert them to cards.
"""
_COMMANDS = f"""{_NOTICE}
# Commands

A flag beats its variable, which beats `--config FILE.yaml`. The variable for `--web.listen-address` is
`GPUSLICE_WEB_LISTEN_ADDRESS`, and so on. The file's keys are the flags' names, and one file may serve every command:

```yaml
interval: 10s
probe: "off"
extra-resource: [example.com/gpu]
```

Durations read `500ms`, `15s` or `5m`, and sizes `512Mi` or `2Gi`. The exit status is 0 if the command answered, 1 if it
could not, and 2 for bad usage.

Servers answer `/`, `/metrics`, `/healthz`, and `/readyz` (200 once every source has been tried, even if some failed).

Files may be JSON or YAML, with several documents, in UTF-8, UTF-16 or UTF-32, and gzipped; `-` is standard input.
`--from-file` also takes what `kubectl cluster-info dump --all-namespaces` prints, or its `--output-directory`.
The limits are 1 GiB for `--from-file`, in either format, which takes about three times its size in memory;
16 MiB for a manifest or kubeconfig; 1 MiB for a config; 100 levels of YAML nesting;
and a million values from YAML aliases.
"""


def metric_groups() -> dict[str, list[Metric]]:
    """The declared metrics, by their module's title."""
    modules = [
        importlib.import_module(f"gpuslice.metrics.{each.name}")
        for each in pkgutil.iter_modules(gpuslice.metrics.__path__)
    ]
    groups = {
        str(module.__doc__).rstrip("."): [v for v in vars(module).values() if isinstance(v, Metric)]
        for module in modules
    }
    return {title: metrics for title, metrics in groups.items() if metrics}


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |\n" for line in lines)


def metrics_page() -> str:
    page = _METRICS
    for title, metrics in metric_groups().items():
        rows = [(f"`{metric.name}`", metric.kind, ", ".join(metric.labels), metric.help) for metric in metrics]
        page += f"\n## {title}\n\n{_table(('metric', 'type', 'labels', 'meaning'), rows)}"
    return page


def alerts_page() -> str:
    rows = [
        (f"[{a.name}](runbooks/{a.name}.md)", a.severity, a.duration, f"{a.threshold:g}", a.threshold_of)
        for a in ALERTS.values()
    ]
    intro = "Each links to its runbook. The chart's `prometheusRule.alerts` changes a threshold or duration."
    return f"{_NOTICE}\n# Alerts\n\n{intro}\n\n{_table(('alert', 'severity', 'for', 'threshold', 'of'), rows)}"


def _flag_row(option: Any) -> tuple[str, str, str]:
    default = option.show_default if isinstance(option.show_default, str) else option.default
    names = ", ".join(option.opts) if option.param_type_name == "option" else ""
    choices = "|".join(type(option.default)) if isinstance(option.default, Enum) else ""
    value = "" if getattr(option, "is_flag", False) else option.metavar or choices or "N"
    return f"`{f'{names} {value}'.strip()}`", "" if default in (None, False) else f"`{default}`", option.help


def commands_page() -> str:
    root: Any = get_command(app)
    commands = root.commands
    users: dict[tuple[str, ...], list[str]] = {}
    for name, command in commands.items():
        for option in command.params:
            users.setdefault(_flag_row(option), []).append(name)
    header, page = ("flag", "default", "meaning"), _COMMANDS
    for name, command in commands.items():
        own = [row for row, names in users.items() if names == [name]]
        page += f"\n## {name}\n\n{command.help}\n" + (f"\n{_table(header, own)}" if own else "")
    shared = [
        (*row, "all" if len(names) == len(commands) else ", ".join(names)) for row, names in users.items() if names[1:]
    ]
    return f"{page}\n## Shared flags\n\n{_table((*header, 'commands'), shared)}"
