"""The working tree beside another revision: the same inputs and the same meters, taking turns.

python -m benchmarks.compare REVISION PART [NAME ...] [--trace FOLDER] [--rounds N]
"""

import argparse
import compileall
import shutil
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks import cluster, dashboards, hard, node, scale
from benchmarks.hard_clusters import SCENARIOS
from tests.support.dashboards import boards_in
from tests.support.exporters import GPUSLICE
from tests.support.monitoring import Prometheus
from tests.support.programs import ROOT

_COPIED = ("exporter", "dashboards")


def copy_trees(revision, folder):
    """Both then run from compiled copies, on the libraries that are installed here."""
    before, now = folder / "old", folder / "new"
    before.mkdir()
    archive = subprocess.run(["git", "archive", revision, *_COPIED], cwd=ROOT, stdout=subprocess.PIPE, check=True)
    subprocess.run(["tar", "-xC", before], input=archive.stdout, check=True)
    for name in _COPIED:
        shutil.copytree(ROOT / name, now / name, ignore=shutil.ignore_patterns("__pycache__"))
    compileall.compile_dir(folder, quiet=1)
    return before, now


def program(tree):
    """It keeps the rest of PYTHONPATH, by which the node's benchmark supplies its stand-in for CuPy."""
    return ["sh", "-c", 'PYTHONPATH=$0${PYTHONPATH:+:$PYTHONPATH} exec "$@"', str(tree / "exporter"), *GPUSLICE]


def compare(before, now, rounds, title, trial):
    """A machine's speed drifts, so each ratio is of two runs that followed one another, and who is first alternates."""
    pairs = []
    for number in range(rounds):
        step = -1 if number % 2 else 1
        pairs.append([trial(tree=each) for each in (before, now)[::step]][::step])
    for name in pairs[0][0]:
        old, new = ([pair[side][name] for pair in pairs] for side in (0, 1))
        ratios = [after / earlier for earlier, after in zip(old, new, strict=True)]
        spread = f"{min(ratios):.2f} to {max(ratios):.2f}"
        print(
            f"{title}, {name}: {median(old):.4g}, now {median(new):.4g}; {median(ratios):.2f}× ({spread})", flush=True
        )


def _on_file(path, *command, tree):
    seconds, peak, _ = hard.measure_once(program(tree), path, *command)
    return {"CPU (s)": seconds, "peak (MiB)": peak}


def files(options, folder):
    """A name is a scenario, alone or with its number of nodes as in `dra:5000`, or JSON, YAML or `trace`."""
    path = folder / "dump"
    for title in options.names or SCENARIOS:
        name, _, nodes = title.partition(":")
        commands = [["usage"], ["why"]]
        if name in ("JSON", "YAML"):
            path.write_text(hard.large_dumps()[name])
            commands.pop()
        elif name == "trace":
            hard.save_trace(path, options.trace)
        else:
            hard.save(path, name, int(nodes or hard.NODES))
        if name in ("vpa", "pdbs"):
            commands.append(["defrag", "default/big"])
        for command in commands:
            yield f"{title} {command[0]}", partial(_on_file, path, *command), 9


def _on_plane(plane, command, tree):
    return {"time (s)": cluster.timed(plane, *program(tree), *cluster.COMMANDS[command])}


def live(options, _):
    with cluster.loaded(options.trace) as plane:
        for command in cluster.COMMANDS:
            yield command, partial(_on_plane, plane, command), 15
        yield "exporter", lambda tree: cluster.exporter(plane, program(tree)), 5
        cluster.make_room(plane)
        yield "defrag with room", partial(_on_plane, plane, "defrag"), 15


def at_scale(options, _):
    """A name is the start of a run's title, such as `5000 varied`."""

    def replay(node_count, varied, *flags, tree):
        return scale.measure(plane, scale.Recording(*stored, node_count, varied=varied), *flags, program=program(tree))

    with scale.recorded() as (plane, stored):
        for run in scale.RUNS:
            if scale.title(*run).startswith(tuple(options.names) or ""):
                yield scale.title(*run), partial(replay, *run), 3


def full_node(*_):
    yield "node", lambda tree: node.measure(program(tree)), 3


def queries(_, folder):
    """Both revisions' dashboards read one history, which has the working tree's series."""

    def ask(name, tree):
        _, samples, seconds = zip(*dashboards.measure(server, boards_in(tree)[name], end), strict=True)
        return {"most samples": max(samples), "slowest query (s)": max(seconds), "all queries (s)": sum(seconds)}

    end, boards = int(time.time()) // dashboards.STEP * dashboards.STEP, boards_in(folder / "old")
    dashboards.write_blocks(folder, 5, 60, end, [*boards.items(), *boards_in(folder / "new").items()])
    with Prometheus(folder) as server:
        for name in boards:
            yield name, partial(ask, name), 5


_PARTS = {"hard": files, "cluster": live, "scale": at_scale, "node": full_node, "dashboards": queries}
"""Each yields titles, each with its trial and the usual number of rounds."""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("revision")
    parser.add_argument("part", choices=_PARTS)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--trace")
    parser.add_argument("--rounds", type=int)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        both = copy_trees(options.revision, Path(scratch))
        for title, trial, rounds in _PARTS[options.part](options, Path(scratch)):
            compare(*both, options.rounds or rounds, title, trial)


if __name__ == "__main__":
    main()
