"""What is each device of a node, who is on it, and how much do they slow each other?"""

from typing import Any

from grafana_foundation_sdk.models.dashboard import Dashboard

from alerts.source.promql import POD, device_mean, selector
from dashboards.source.parts import (
    CLUSTER,
    TO_POD,
    TO_TEAM,
    Label,
    Value,
    board,
    figure,
    graph,
    grid,
    label_variable,
    read,
)

_NODE = 'node=~"$node"'
_NO_PROBE = "Not probed: see Devices"


def _device(metric: str, *more: str, by: str = "", **options: Any) -> str:
    return read(metric, ", ".join(filter(None, ("node, uuid", by))), _NODE, *more, **options)


def _rate(counter: str) -> str:
    return f"rate({selector(f'probe_{counter}_total', CLUSTER, _NODE)}[$__rate_interval])"


def _pod(metric: str) -> str:
    return read(metric, f"{POD}, uuid", _NODE)


# The join chooses the cluster.
_NAMES = f"max by (cluster, node, uuid, device) ({selector('device_name_info', _NODE)})"


def _named(expression: str) -> str:
    """Adds `device`, such as gpu-0 #1, or gpu-0 #1.3 for GPU instance 3 of that card."""
    return f"({expression}) * on (cluster, node, uuid) group_left (device) {_NAMES}"


def _described(expression: str, *labels: str) -> str:
    kept = ", ".join(labels)
    info = f"topk by (cluster, node, uuid) (1, {_device('device_info', by=kept)})"
    return f"{_named(expression)} * on (cluster, node, uuid) group_left ({kept}) {info}"


def _lines(title: str, description: str, unit: str, metric: str, over: str | None = None, **options: Any) -> Any:
    return graph(title, description, unit, {"{{device}}": _named(_device(metric, over=over))}, width=8, **options)


def _figures() -> list[Any]:
    memory = [f"sum({read(f'node_device_memory_{kind}_bytes', 'node', _NODE)})" for kind in ("used", "total")]
    return [
        figure(
            "Cards",
            "Physical cards, whether whole or in MIG mode.",
            f"""count({_device("device_info", 'kind!~"mig|unresolved"')})""",
        ),
        figure(
            "Tenants",
            "Pods that hold a device here.",
            f"count(count by (cluster, {POD}) ({_pod('pod_device_held_units')})) or sum({_device('device_tenants')})",
        ),
        figure(
            "Worst wait",
            "What a submission waits on average on the most contended device, as the probe's pings measured it.",
            f"max({device_mean('probe_submission_wait_seconds', '$__rate_interval', CLUSTER, _NODE)})",
            unit="s",
            decimals=1,
            empty="not probed",
        ),
        figure(
            "Worst slowdown",
            "How much longer GPU work on the most contended device takes than it would alone: an estimate over 10 "
            "minutes. Devices has each one's level of contention.",
            f"max({_device('probe_slowdown_ratio')})",
            unit="suffix:×",
            decimals=1,
            colour="red",
            bad_from=1.8,
            empty="not probed",
        ),
        figure(
            "Utilisation",
            "The mean over the devices that report it.",
            f"avg({_device('device_utilization_ratio')})",
            unit="percentunit",
            decimals=0,
            colour="green",
        ),
        figure(
            "Memory used",
            "Of all devices. On an integrated GPU it is the host's memory.",
            " / ".join(memory),
            unit="percentunit",
            decimals=0,
            colour="orange",
            bad_from=0.9,
        ),
    ]


def _tables() -> list[Any]:
    state = f"topk by (cluster, node, uuid) (1, {_device('probe_state', by='state')})"
    level = f"topk by (cluster, node, uuid) (1, {_device('probe_contention', by='level')})"

    def summed(metric: str) -> str:
        return f"sum by (cluster, node, uuid) ({_device(metric, by='resource')})"

    held = f"sum by (cluster, {POD}, uuid) ({read('pod_device_held_units', f'{POD}, uuid, container', _NODE)})"
    return [
        grid(
            "Devices",
            "Each card and MIG device. Probe says why a device is or is not probed. A sick one needs a reset or a repair.",
            [
                Label("device", "Device"),
                Label("uuid", "UUID", 360),
                Label("state", "Probe", 110),
                Label("level", "Contention", 100),
            ],
            # The table joins these by node and uuid, so each label needs to come with one of them only.
            [
                Value("", _named(_device("device_info"))),
                Value("", state),
                Value("", level),
                Value("Tenants", _device("device_tenants"), width=80),
                Value("Held", summed("device_held_units"), width=60),
                Value("Free", summed("device_free_units"), width=60),
                Value("Free, no memory", summed("device_unbacked_units"), width=135, colour="red"),
                Value(
                    "Memory",
                    f"{_device('device_memory_used_bytes')} / {_device('device_memory_total_bytes')}",
                    "percentunit",
                    0,
                    110,
                    "blue",
                    gauge=True,
                ),
                Value("Sick", _device("device_needs_recovery"), "bool_yes_no", width=55, colour="red"),
                Value("Lost", _device("device_lost"), "bool_yes_no", width=55, colour="red"),
            ],
            sort="Device",
            height=9,
        ),
        grid(
            "Tenants",
            "A pod with memory and no units uses a device that it does not hold. Memory and utilisation need hostPID. Utilisation is a coarse sample, and includes video encoding and decoding.",
            [
                Label("device", "Device", 150),
                Label("namespace", "Namespace", 110, TO_TEAM),
                Label("pod", "Pod", link=TO_POD),
            ],
            [
                Value("Units", _named(held), width=70),
                Value("Memory", _named(_pod("pod_device_memory_used_bytes")), "bytes", 1, 100),
                Value(
                    "Utilisation",
                    _named(_pod("pod_device_utilization_ratio")),
                    "percentunit",
                    0,
                    150,
                    "green",
                    gauge=True,
                ),
            ],
            sort="Device",
            width=16,
            height=10,
        ),
    ]


def _promises() -> list[Any]:
    def against(promised: str, used: str) -> dict[str, str]:
        return {
            "{{device}} promised": _named(_device(promised)),
            "{{device}} used": _named(f"{_device(used)} and {_device(promised)}"),
        }

    return [
        graph(
            "Memory, promised and used",
            "On cards that HAMi, Volcano or KAI hands out in fractions.",
            "bytes",
            against("device_promised_memory_bytes", "device_memory_used_bytes"),
            empty="No fractions here",
        ),
        graph(
            "Cores, promised and used",
            "On cards that HAMi or Volcano hands out in fractions.",
            "percentunit",
            against("device_promised_cores_ratio", "device_utilization_ratio"),
            empty="No fractions here",
        ),
    ]


def _hardware() -> list[Any]:
    properties = {
        "Memory": ("memory_total_bytes", "bytes"),
        "SMs": ("multiprocessors", "none"),
        "Threads/SM": ("threads_per_multiprocessor", "none"),
        "Shared/SM": ("shared_memory_per_multiprocessor_bytes", "bytes"),
        "L2": ("l2_cache_bytes", "bytes"),
    }
    return [
        grid(
            "Properties",
            "What each device is.",
            [
                Label("device", "Device", 150),
                Label("product", "Product"),
                Label("kind", "Kind", 70),
                Label("compute_capability", "Capability", 95),
            ],
            [
                Value(
                    title,
                    _described(_device(f"device_{metric}"), "product", "kind", "compute_capability"),
                    unit,
                    width=110,
                )
                for title, (metric, unit) in properties.items()
            ],
            sort="Device",
        ),
        grid(
            "MIG layout",
            "The compute slices of each card in MIG mode and of its devices. Empty on a node with no MIG.",
            [Label("device", "Device", 150), Label("uuid", "UUID", 365), Label("profile", "Profile")],
            [
                Value("Slices", _described(_device("device_mig_slices"), "profile")),
                Value("Not carved", _described(_device("device_mig_uncarved_slices"), "profile"), colour="orange"),
            ],
            sort="Device",
            height=6,
            empty="No card is in MIG mode",
        ),
    ]


def build() -> Dashboard:
    slow = device_mean("probe_waited_slowdown", "$__rate_interval", CLUSTER, _NODE)
    # In history with no levels, the gauge is one spin's, and the mean of those that waited is better.
    slow = f"({slow} unless {_device('probe_contention')}) or {_device('probe_slowdown_ratio')}"
    pings = f"rate({selector('probe_submission_wait_seconds_bucket', CLUSTER, _NODE)}[$__rate_interval])"
    waits = {
        "{{device}} mean": _named(device_mean("probe_submission_wait_seconds", "$__rate_interval", CLUSTER, _NODE)),
        "{{device}} 95%": _named(f"histogram_quantile(0.95, sum by (cluster, node, uuid, le) ({pings})) >= 0"),
    }
    switches = {
        "{{device}} (probe)": _named(
            f"max by (cluster, node, uuid) ({_rate('preemptions')} / ({_rate('running_seconds')} + {_rate('waiting_seconds')} > 0))"
        ),
        "{{device}} (driver)": _named(_device("device_context_switch_rate_hertz") + " > 0"),
    }
    throttled = _named(_device("device_throttled", 'reason!="idle"', by="reason") + " > 0")
    panels = [
        *_figures(),
        *_tables(),
        graph(
            "Memory by pod",
            "Needs hostPID.",
            "bytes",
            {"{{pod}}": f"sum by (namespace, pod) ({_pod('pod_device_memory_used_bytes')})"},
            stacked=True,
            width=8,
            height=10,
        ),
        graph(
            "Submission wait",
            "What a tenant's kernel waits before it starts, as the probe's pings measured it.",
            "s",
            waits,
            width=8,
            empty=_NO_PROBE,
        ),
        graph(
            "Contention",
            "Each band is a device on which a tenant probably takes 1.8 times as long as alone, or for which that is "
            "not ruled out.",
            "none",
            {"{{device}} {{level}}": _named(_device("probe_contention", 'level!="none"', by="level"))},
            stacked=True,
            width=8,
            empty="None, or not probed: see Devices",
        ).decimals(0),
        graph(
            "Slowdown",
            "How much longer the tenants' GPU work takes than it would alone. It is inferred from the waits.",
            "suffix:×",
            {"{{device}}": _named(slow)},
            width=8,
            least=1,
            empty=_NO_PROBE,
        ),
        _lines(
            "Longest wait",
            "The longest recent wait: the jitter that a request suffers.",
            "s",
            "probe_longest_wait_seconds",
            "$__rate_interval",
            empty=_NO_PROBE,
        ),
        graph(
            "Switch rate",
            "How often the probe was preempted, and from Hopper on, the driver's count for all contexts.",
            "hertz",
            switches,
            width=8,
            empty=_NO_PROBE,
        ),
        _lines("Switch cost", "The time that one context switch takes.", "s", "probe_switch_seconds", empty=_NO_PROBE),
        _lines(
            "Utilisation",
            "The share of time in which any kernel ran. It reads 100% for one busy tenant or ten.",
            "percentunit",
            "device_utilization_ratio",
            most=1,
        ),
        graph(
            "SM clock",
            "A low clock slows tenants without any contention.",
            "hertz",
            {"{{device}}": _named(f"{_device('device_sm_clock_hertz')} or {_device('probe_sm_clock_hertz')}")},
            width=8,
        ),
        graph(
            "Throttling",
            "Each band is a device whose clocks are held down, and the reason.",
            "none",
            {"{{device}} {{reason}}": throttled},
            stacked=True,
            width=8,
            empty="Nothing is throttled",
        ).decimals(0),
        *_promises(),
        *_hardware(),
    ]
    return board(
        "node",
        "Node and device",
        __doc__,
        [label_variable("node", "device_info", "node", everything=False)],
        panels,
        since="now-1h",
    )
