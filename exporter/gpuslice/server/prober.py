"""Drives one probe worker for each device, as the guards and the budget allow."""

import logging
import random
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from gpuslice.analysis.node.report import NodeReport
from gpuslice.analysis.probe.estimate import estimate, rest_after
from gpuslice.analysis.probe.guards import Action
from gpuslice.analysis.probe.record import DeviceProbe
from gpuslice.model.devices import Device
from gpuslice.model.errors import SourceError
from gpuslice.model.probe import Limits, Policy, ProbeRecord
from gpuslice.sources.child import Child
from gpuslice.sources.cuda.workers import START_TIMEOUT, probe_worker

log = logging.getLogger(__name__)

_STEPS = ("prepare", "open_context", "spin")
_JITTER = 0.2


@dataclass(slots=True)
class _Slot:
    probe: DeviceProbe = field(default_factory=DeviceProbe)
    worker: Child | None = None
    step: int = 0
    """What the worker does next. The guards are checked on a new reading before each step."""
    busy: bool = False
    due_at: float = 0.0

    @property
    def waiting(self) -> bool:
        return self.probe.verdict.action is Action.PROBE and not self.busy


class Prober:
    def __init__(self, policy: Policy, timeout: float, stale_after: float, notify: Callable[[], None]) -> None:
        self._policy = policy
        self._timeout = timeout
        self._stale_after = stale_after
        self._notify = notify
        self._slots: dict[str, _Slot] = {}
        self._dying: list[tuple[str, Child]] = []
        self._round_at = 0.0
        self._lock = threading.Lock()
        self._wake = threading.Event()

    def pids(self) -> frozenset[int]:
        with self._lock:
            workers = [slot.worker for slot in self._slots.values()] + [worker for _, worker in self._dying]
        return frozenset(pid for worker in workers if worker and (pid := worker.pid))

    def observe(self, report: NodeReport, *, launch: bool = False) -> dict[str, ProbeRecord]:
        """Judge every device and drop the contexts that must go. Only a report read just now may `launch`."""
        now = time.monotonic()
        devices = {each.device.uuid: each for each in report.devices if not each.device.unresolved}
        with self._lock:
            for uuid in self._slots.keys() - devices.keys():
                self._drop(uuid, self._slots.pop(uuid))
            self._dying = [(uuid, worker) for uuid, worker in self._dying if worker.pid]
            places = self._policy.max_workers - len(self._dying) - sum(bool(s.worker) for s in self._slots.values())
            records = {}
            for uuid, device in devices.items():
                slot = self._slots.setdefault(uuid, _Slot())
                # A worker that will not die keeps its device's place, so that stuck ones never pile up.
                stuck = any(uuid == dying for dying, _ in self._dying)
                has_place = slot.worker is not None or stuck
                slot.probe = slot.probe.after_reading(
                    report, device, self._policy, now, worker_available=has_place or places > 0
                )
                if slot.probe.verdict.action is Action.DROP or (slot.step < 2 and not slot.waiting and not slot.busy):
                    self._drop(uuid, slot)
                elif slot.waiting and slot.due_at <= now:
                    places -= not has_place
                    if stuck:
                        slot.due_at = now + 1
                    elif launch:
                        self._begin(slot, device.device)
                    else:
                        self._wake.set()
                records[uuid] = slot.probe.record(now, self._stale_after, has_context=slot.step == 2)
            return records

    def start(self, stop: threading.Event, read_now: Callable[[], NodeReport]) -> None:
        def run() -> None:
            while not stop.is_set():
                self._wake.clear()
                with self._lock:
                    due_at = min((slot.due_at for slot in self._slots.values() if slot.waiting), default=None)
                if due_at is None or due_at > time.monotonic():
                    self._wake.wait(self._policy.interval if due_at is None else due_at - time.monotonic())
                    continue
                try:
                    self.observe(read_now(), launch=True)
                except Exception:
                    log.debug("cannot judge the devices; the refresh loop reports why", exc_info=True)
                    stop.wait(self._policy.interval)

        threading.Thread(target=run, name="prober", daemon=True).start()

    def _drop(self, uuid: str, slot: _Slot) -> None:
        if slot.worker:
            slot.worker.close(wait=0)
            self._dying.append((uuid, slot.worker))
        slot.worker, slot.step = None, 0

    def _begin(self, slot: _Slot, device: Device) -> None:
        slot.worker = slot.worker or probe_worker(device)
        slot.busy = True
        threading.Thread(target=self._work, args=(device.uuid, slot, slot.worker, slot.step), daemon=True).start()

    def _work(self, uuid: str, slot: _Slot, worker: Child, step: int) -> None:
        name, sample, problem = _STEPS[step], None, None
        launched = name == "spin"
        try:
            arguments = () if name == "prepare" else (Limits(),)
            trace = worker.call(name, *arguments, timeout=self._timeout if launched else START_TIMEOUT)
            if launched and (sample := estimate(trace)) is None:
                problem = "the GPU's timer stood still or is too coarse; pass --probe off on this node"
        except SourceError as error:
            problem = str(error)

        now = time.monotonic()
        with self._lock:
            slot.busy = False
            if launched:
                slot.due_at = max(self._next_round(now), now + rest_after(sample))
            if slot.worker is not worker:
                pass  # A guard ended it meanwhile.
            elif problem:
                if not slot.probe.failures_in_a_row:
                    log.warning("the probe failed on %s: %s", uuid, problem)
                slot.probe = slot.probe.after_failure(launched=launched)
                slot.due_at = max(slot.due_at, now + slot.probe.backoff(self._policy))
                self._drop(uuid, slot)
            elif sample:
                slot.probe = slot.probe.after_sample(sample, trace.host_seconds, now)
            else:
                slot.step += 1
        self._wake.set()
        self._notify()

    def _next_round(self, now: float) -> float:
        """Devices are probed in rounds, so that one new reading of the driver serves them all."""
        if self._round_at <= now:
            self._round_at = now + self._policy.interval * random.uniform(1 - _JITTER, 1 + _JITTER)
        return self._round_at
