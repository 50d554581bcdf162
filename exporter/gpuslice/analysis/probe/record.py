"""The probe's memory of one device: each reading, sample or failure makes the next."""

from dataclasses import dataclass, replace

from gpuslice.analysis.node.report import NodeReport
from gpuslice.analysis.node.tenants import DeviceReport
from gpuslice.analysis.probe.conditions import read_conditions
from gpuslice.analysis.probe.estimate import Evidence, add_sample, charge
from gpuslice.analysis.probe.guards import Action, History, Verdict, judge
from gpuslice.model.probe import Estimate, Policy, ProbeRecord, State, Totals

_LONGEST_BACKOFF = 600.0


@dataclass(frozen=True, slots=True)
class DeviceProbe:
    verdict: Verdict = Verdict(State.OFF, Action.DROP)
    history: History = History()
    evidence: Evidence = Evidence()
    totals: Totals = Totals()
    latest: Estimate | None = None
    latest_at: float = 0.0
    failures_in_a_row: int = 0

    def after_reading(
        self, report: NodeReport, device: DeviceReport, policy: Policy, now: float, *, worker_available: bool
    ) -> "DeviceProbe":
        seen = read_conditions(report, device)
        if policy.devices and device.device.uuid not in policy.devices:
            seen = replace(seen, switched_off=True)
        history, verdict = judge(self.history, seen, policy, now, worker_available=worker_available)
        if verdict.action is not Action.PROBE:
            return replace(self, history=history, verdict=verdict, evidence=Evidence(), latest=None)
        evidence = self.evidence.after_reading(device.device.readings.utilization)
        return replace(self, history=history, verdict=verdict, evidence=evidence)

    def after_sample(self, sample: Estimate, host_seconds: float, now: float) -> "DeviceProbe":
        totals, evidence = add_sample(self.totals, sample, host_seconds), self.evidence.after_sample(sample)
        return replace(self, totals=totals, evidence=evidence, latest=sample, latest_at=now, failures_in_a_row=0)

    def after_failure(self, *, launched: bool) -> "DeviceProbe":
        charged = self.totals.charged + (charge(None) if launched else 0)
        totals = replace(self.totals, failures=self.totals.failures + 1, charged=charged)
        return replace(self, totals=totals, latest=None, failures_in_a_row=self.failures_in_a_row + 1)

    def backoff(self, policy: Policy) -> float:
        """Each new worker makes a new context, which is the risky moment, so retries slow down."""
        return min(_LONGEST_BACKOFF, policy.interval * 2.0 ** min(self.failures_in_a_row, 16))

    def record(self, now: float, stale_after: float, *, has_context: bool) -> ProbeRecord:
        state = self.verdict.state
        if state is State.PROBING and self.failures_in_a_row:
            state = State.FAILED
        elif state is State.PROBING and self.evidence.inconclusive:
            state = State.INCONCLUSIVE
        current = state is State.PROBING and now - self.latest_at < stale_after
        return ProbeRecord(state, self.totals, self.latest if current else None, has_context)
