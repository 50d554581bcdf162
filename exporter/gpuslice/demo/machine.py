"""One simulated machine, as each of the node exporter's sources would describe it."""

import math
import random
import uuid
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from itertools import repeat

from gpuslice.demo.blueprint import GIB, H100, RACK, Machine, Running
from gpuslice.demo.scenario import product_label
from gpuslice.demo.teams import TEAMS
from gpuslice.integrations.dra.model import Allocation, Capacity, Claim, Slice, SliceDevice
from gpuslice.integrations.hami.fractions import NAMES
from gpuslice.model.device_key import DeviceKey
from gpuslice.model.devices import (
    MPS_COMMAND,
    Device,
    HostReading,
    Memory,
    MigInstance,
    MigLayout,
    NvmlReading,
    Process,
    ProcessOrigin,
    Readings,
    Recovery,
)
from gpuslice.model.errors import Reason
from gpuslice.model.fractions import Card, Promise, Register, Share
from gpuslice.model.frozen import FrozenMap, frozen
from gpuslice.model.health import SourceStatus
from gpuslice.model.kubelet import Assignment, Claimed, KubeletReading, Unit
from gpuslice.model.nodes import Node
from gpuslice.model.pods import (
    Constraints,
    Container,
    Crash,
    Membership,
    Owner,
    Pod,
    PodClaim,
    PodSpec,
    Progress,
    Rejection,
    Runtime,
)
from gpuslice.model.resources import GPU, MIG_PREFIX, NVIDIA_DRIVER, find_mig_profile
from gpuslice.node.snapshot import NodeObjects, NodeSnapshot

_SLICES = 7
_CRASHING = Progress(
    crash=Crash("main", 14, True, None, "CrashLoopBackOff; Error with exit code 1: CUDA out of memory")
)


@frozen
class _Tenant:
    work: Running
    pod: Pod
    units: tuple[Unit, ...]
    pid: int
    phase: float

    def present(self, now: float) -> bool:
        return not self.work.every or (now / self.work.every + self.phase) % 1 < 2 / 3

    def demand(self, now: float) -> float:
        busy = self.work.busy
        return busy + min(busy, 1 - busy) * 0.6 * math.sin(now / 400 + 2 * math.pi * self.phase)


class SimulatedMachine:
    def __init__(self, plan: Machine, seed: int) -> None:
        self._plan = plan
        self._random = random.Random(f"{seed}/{plan.name}")
        self._integrated = bool(plan.product.cuda.integrated)
        self._cards = [
            Device(self._uuid("GPU"), index, index, plan.product.name, f"00000000:{0x18 + 16 * index:02X}:00.0")
            for index in range(plan.cards)
        ]
        instances = zip(self._cards, plan.mig, strict=False)
        self.devices = [self._instance(card, *each) for card, profiles in instances for each in enumerate(profiles, 1)]
        self.devices = self.devices or self._cards
        self._units = [[self._unit(device, n) for n in range(plan.replicas)] for device in self.devices]
        unused = [repeat(units[0]) if plan.dra else iter(units) for units in self._units]
        self._tenants = [self._tenant(work, tuple(next(unused[on]) for on in work.on)) for work in plan.work]
        self._healthy = [unit for at, units in enumerate(self._units) for unit in units if at != plan.lost_card]
        self.node = self._node()

    def pods(self, now: float) -> tuple[Pod, ...]:
        return tuple(tenant.pod for tenant in self._tenants if tenant.present(now))

    def demands(self, position: int, now: float) -> list[float]:
        return [tenant.demand(now) for tenant in self._users(position, now)]

    def snapshot(self, now: float) -> NodeSnapshot:
        plan = self._plan
        present = [tenant for tenant in self._tenants if tenant.present(now)]
        assignments = tuple(Assignment(tenant.pod.ref, "main", unit) for tenant in present for unit in tenant.units)
        claimed = tuple(Claimed(t.pod.ref, "main", self._key(t.work.on[0])) for t in present if plan.dra)
        devices = [self._read(position, now) for position in range(len(self.devices))]
        sources = [SourceStatus(name, True, now) for name in ("kubernetes", "kubelet", "nvml", "cuda", "dra")]
        if self._integrated:
            sources[2] = SourceStatus("nvml", False, None, Reason.MISSING, "this Jetson has no NVML, and needs none")
        parents = [self._parent(card, profiles) for card, profiles in zip(self._cards, plan.mig, strict=False)]
        ordered = tuple(sorted([*parents, *devices], key=lambda device: device.index or 0))
        times = tuple(now - 60 * n for n in range(plan.rejections))
        return NodeSnapshot(
            plan.name,
            now,
            NodeObjects(self.node, self.pods(now), times, self._refused(times)),
            KubeletReading(claimed=claimed) if plan.dra else KubeletReading(tuple(self._healthy), assignments),
            self.slices(),
            None if self._integrated else NvmlReading(ordered, "580.95.05", "13.0"),
            tuple(Device(d.uuid, d.index, product=d.product, cuda=plan.product.cuda) for d in self.devices),
            HostReading(True, devices[0].memory if self._integrated else None),
            sources=tuple(sources),
            teams=TEAMS,
        )

    def _refused(self, times: tuple[float, ...]) -> tuple[Pod, ...]:
        if not (work := self._plan.refuses):
            return ()
        spec, owner = PodSpec((Container(FrozenMap({GPU: len(work.on)})),)), Owner(work.kind, work.workload)
        pod = Pod(work.namespace, work.workload, spec, self._plan.name, "Failed", workload=owner)
        return tuple(replace(pod, refusal=Rejection("UnexpectedAdmissionError", "", at, True)) for at in times)

    def slices(self) -> tuple[Slice, ...]:
        plan = self._plan
        if not plan.dra:
            return ()
        capacity = {"memory": Capacity(int(plan.product.gib * GIB) * 1000)}
        devices = tuple(
            SliceDevice(
                self._key(at), plan.name, {"type": "gpu", "uuid": card.uuid, "productName": card.product}, capacity
            )
            for at, card in enumerate(self._cards)
        )
        return (Slice(plan.name, NVIDIA_DRIVER, plan.name, 1, devices),)

    def claims(self) -> list[Claim]:
        plan, claims = self._plan, []
        for at in range(plan.cards if plan.dra else 0):
            pods = [tenant.pod for tenant in self._tenants if at in tenant.work.on]
            if pods or at == plan.unused_claim_on:
                namespace, name = (pods[0].namespace, pods[0].claims[0].claim) if pods else ("notebooks", "forgotten")
                users = tuple(pod.name for pod in pods)
                claims.append(Claim(namespace, name, allocations=(Allocation(self._key(at)),), reserved_for=users))
        return claims

    def _key(self, position: int) -> DeviceKey:
        return DeviceKey(NVIDIA_DRIVER, self._plan.name, f"gpu-{position}")

    def _uuid(self, prefix: str) -> str:
        return f"{prefix}-{uuid.UUID(int=self._random.getrandbits(128), version=4)}"

    def _instance(self, card: Device, number: int, name: str) -> Device:
        slices = int(name[0])
        mig = MigInstance(card.uuid, name, number, 0, slices, 14 * slices)
        return replace(card, uuid=self._uuid("MIG"), minor=None, product=f"{card.product} MIG {name}", mig=mig)

    def _unit(self, device: Device, replica: int) -> Unit:
        resource = MIG_PREFIX + device.mig.profile if device.mig and self._plan.mixed else GPU
        base = "tegra" if self._integrated else device.uuid
        if self._plan.hami:
            return Unit(resource, f"{base}-{replica}")
        return Unit(resource, f"{base}::{replica}" if self._plan.replicas > 1 else base)

    def _tenant(self, work: Running, units: tuple[Unit, ...]) -> _Tenant:
        requests = {"cpu": work.cpu * 1000, "memory": work.cpu * 2 * GIB, **self._count(units)}
        owner = Owner(work.kind, work.workload) if work.kind else None
        shares = tuple(
            Share(self.devices[on].uuid, int(work.promised_gib * 1024), work.promised_cores) for on in work.on
        )
        if self._plan.hami:
            requests |= {NAMES.memory: shares[0].memory, NAMES.cores: work.promised_cores}
        # The training pool's pods select their product, so that `defrag` may move them.
        selector = {f"{GPU}.product": product_label(self._plan.product)} if self._plan.product is H100 else {}
        pod = Pod(
            work.namespace,
            f"{work.workload}-{''.join(self._random.choices('bcdfghjklmnpqrstvwxz2456789', k=5))}",
            PodSpec((Container(FrozenMap(requests)),), constraints=Constraints(node_selector=FrozenMap(selector))),
            self._plan.name,
            claims=(PodClaim(f"{work.workload}-gpu"),) if self._plan.dra else (),
            controller=Owner("ReplicaSet", f"{work.workload}-7d9c6b5f4") if work.kind == "Deployment" else owner,
            workload=owner,
            runtime=Runtime((self._uuid("pod"),)),
            group=Membership(work.kind, work.workload) if work.kind == "PyTorchJob" else None,
            promise=Promise("hami", shares, 1) if self._plan.hami else None,
            not_ready=work.crashing,
            progress=_CRASHING if work.crashing else None,
        )
        return _Tenant(work, pod, units, self._random.randrange(10_000, 4_000_000), self._random.random())

    def _count(self, units: Iterable[Unit]) -> Counter[str]:
        """Claimed devices are in no request or capacity."""
        return Counter(() if self._plan.dra else (unit.resource for unit in units))

    def _node(self) -> Node:
        plan = self._plan
        sharing = "mps" if plan.mps else "time-slicing" if plan.replicas > 1 else "none"
        suffix = f"-MIG-{plan.mig[0][0]}" if plan.mig and not plan.mixed else ""
        labels = {
            f"{GPU}.product": product_label(plan.product) + suffix + ("-SHARED" if plan.replicas > 1 else ""),
            f"{GPU}.replicas": str(plan.labelled_replicas or plan.replicas),
            f"{GPU}.sharing-strategy": sharing,
        }
        cards = tuple(
            Card(card.uuid, plan.replicas, int(plan.product.gib * 1024), 100, card.product) for card in self._cards
        )
        if plan.hami:
            labels = {f"{GPU}.product": product_label(plan.product)}
        if plan.rack:
            labels[RACK] = plan.rack
        host = {"cpu": plan.cpu * 1000, "memory": plan.cpu * 8 * GIB, "pods": 110}
        return Node(
            plan.name,
            FrozenMap({**host, **self._count(unit for units in self._units for unit in units)}),
            FrozenMap({**host, **self._count(self._healthy)}),
            FrozenMap({} if self._integrated else labels),
            plan.taints,
            cordoned=plan.cordoned,
            register=Register("hami", cards) if plan.hami else None,
        )

    def _users(self, position: int, now: float) -> list[_Tenant]:
        running = (each for each in self._tenants if each.present(now) and not each.work.crashing)
        return [each for each in running if position in (*each.work.on, each.work.runs_on)]

    def _read(self, position: int, now: float) -> Device:
        plan, device = self._plan, self.devices[position]
        if position == plan.lost_card:
            return replace(device, lost=True)
        users, demands = self._users(position, now), self.demands(position, now)
        busy = 1 - math.prod(1 - demand for demand in demands)
        shares = [None if device.mig else round(busy * demand / (sum(demands) or 1), 2) for demand in demands]
        processes = [
            Process(
                tenant.pid,
                int(tenant.work.gib * GIB),
                share,
                plan.mps,
                ProcessOrigin("python", tenant.pod.runtime.uids[0] if tenant.pod.runtime else ""),
                sm_utilization=share,
            )
            for tenant, share in zip(users, shares, strict=True)
        ]
        if plan.mps:
            processes.append(Process(2001, 28 * 2**20, busy, origin=ProcessOrigin(MPS_COMMAND)))
        if plan.host_gib and position == 0:
            processes.append(
                Process(1001, int(plan.host_gib * GIB), 0.0, origin=ProcessOrigin("Xorg"), sm_utilization=0.0)
            )
        profile = find_mig_profile(device.product)
        total = int((profile.memory_gb if profile else plan.product.gib) * GIB)
        used = sum(process.memory_used or 0 for process in processes)
        return replace(
            device,
            memory=Memory(total, used, total - used),
            readings=self._readings(device, busy, sum(demands)),
            exclusive=plan.mps,
            vgpu=plan.vgpu_licensed is not None,
            licensed=plan.vgpu_licensed,
            processes=tuple(processes),
            persistent=None if device.mig or self._integrated else True,
            recovery=(Recovery.DRAIN_AND_RESET, Recovery.UNCORRECTABLE_ECC) if position == plan.sick_card else (),
        )

    def _readings(self, device: Device, busy: float, demand: float) -> Readings:
        product = self._plan.product
        switches = round(480 * min(1, max(0, demand - busy))) if product.gpm else None
        if device.mig:
            return Readings(round(busy, 2) if product.gpm else None, context_switch_rate=switches)
        capped = busy > 0.97
        return Readings(
            utilization=round(busy, 2),
            memory_utilization=round(busy * 0.45, 2),
            sm_clock=self.clock(busy),
            max_sm_clock=product.megahertz * 1e6,
            memory_clock=2.6e9,
            throttled={"idle": busy == 0, "power_cap": capped, "software_thermal": False},
            power=round(product.watts * (0.15 + 0.85 * busy), 1),
            power_limit=product.watts,
            temperature=round(34 + 42 * busy),
            context_switch_rate=switches,
            encoder_utilization=0.0,
            decoder_utilization=0.0,
        )

    def clock(self, busy: float) -> float:
        return round(self._plan.product.megahertz * (0.85 if busy > 0.97 else 1 if busy else 0.2)) * 1e6

    def _parent(self, card: Device, profiles: tuple[str, ...]) -> Device:
        room = _SLICES - sum(int(profile[0]) for profile in profiles)
        gib = self._plan.product.gib / 8
        creatable = {f"{size}g.{math.ceil(gib * memory)}gb": room // size for size, memory in ((1, 1), (2, 2), (3, 4))}
        readings = replace(
            self._readings(card, 0.5, 0.5),
            utilization=None,
            memory_utilization=None,
            encoder_utilization=None,
            decoder_utilization=None,
        )
        return replace(
            card, readings=readings, exclusive=False, persistent=True, layout=MigLayout(_SLICES, creatable=creatable)
        )
