"""Clocks and meters."""

import os
import random
import time
from pathlib import Path

import urllib3

from tests.support.processes import status_of

_POOL = urllib3.PoolManager()


def seconds(action):
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def quantile(values, share):
    return sorted(values)[min(len(values) - 1, int(share * len(values)))]


def in_words(figures):
    return ", ".join(f"{name} {value:.4g}" for name, value in figures.items())


def mebibytes(pid, field="VmHWM"):
    return status_of(pid, field) / 1024


def cpu_seconds(pid):
    """With those of its children that have ended."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


def fetch(exporter):
    return _POOL.request("GET", f"{exporter.url}/metrics").data


def lag(exporter, change, mark):
    """From a change until a scrape has this text."""
    start = time.perf_counter()
    change()
    while mark.encode() not in fetch(exporter):
        time.sleep(random.uniform(0.01, 0.03))  # A fixed pause would make every lag a multiple of itself.
    return time.perf_counter() - start
