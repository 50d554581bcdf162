"""The shipped dashboards, and their queries as Grafana would send them."""

import json
import re

from tests.support.programs import ROOT


def boards_in(tree):
    paths = sorted(tree.glob("dashboards/*.json"))
    return {path.stem.removeprefix("gpuslice-"): json.loads(path.read_text()) for path in paths}


BOARDS = boards_in(ROOT)
_EVERYTHING = {
    **dict.fromkeys(("cluster", "pool", "namespace", "node", "pod", "product"), ".*"),
    "__range": "1h",
    "__rate_interval": "15m",
    "__interval": "5m",
    "__interval_ms": "300000",
}


def panels_of(board):
    """With those in its collapsed rows."""
    return [panel for each in board["panels"] for panel in (each["panels"] if each["type"] == "row" else [each])]


def interpolate(expression, **chosen):
    return re.sub(r"\$([a-z_]+)", lambda match: (_EVERYTHING | chosen)[match[1]], expression)


def label_variables(board):
    """The selector and the label of each variable that lists a label's values."""
    pattern = r"label_values\((.*), (\w+)\)"
    found = {each["name"]: re.fullmatch(pattern, each["query"]) for each in board["templating"]["list"]}
    return {name: match.groups() for name, match in found.items() if match}


def variable_queries(board):
    found = {each["name"]: re.fullmatch(r"query_result\((.*)\)", each["query"]) for each in board["templating"]["list"]}
    return {name: match[1] for name, match in found.items() if match}
