"""DRA objects, shaped as NVIDIA's driver makes them."""

from tests.support.driver import uuid
from tests.support.objects import pod

DRIVER, MIG_CLASS = "gpu.nvidia.com", "mig.nvidia.com"
ATTRIBUTE = f"device.attributes['{DRIVER}']"
MEMORY = f"device.capacity['{DRIVER}'].memory"
GATES = ",".join(
    f"DRA{name}=true" for name in ("PartitionableDevices", "ConsumableCapacity", "DeviceTaints", "ExtendedResource")
)
# Each profile's compute slices, memory slices and possible starts on an A100.
PLACEMENTS = {"1g.10gb": (1, 1, range(7)), "2g.20gb": (2, 2, (0, 2, 4)), "3g.40gb": (3, 4, (0, 4))}


def _object(kind, name, spec, **metadata):
    return {"apiVersion": "resource.k8s.io/v1", "kind": kind, "metadata": {"name": name, **metadata}, "spec": spec}


def _selectors(expressions):
    return [{"cel": {"expression": expression}} for expression in expressions]


def device_class(name=DRIVER, kind="gpu", driver=DRIVER, **spec):
    expression = f"device.driver == '{driver}' && device.attributes['{driver}'].type == '{kind}'"
    return _object("DeviceClass", name, {"selectors": _selectors([expression]), **spec})


def _values(**amounts):
    return {name: {"value": str(amount)} for name, amount in amounts.items()}


def gpu(number, product="NVIDIA A100-SXM4-80GB", memory="80Gi", capability="8.0.0", **fields):
    texts = {"type": "gpu", "uuid": uuid(number), "productName": product}
    attributes = {name: {"string": text} for name, text in texts.items()} | {
        "cudaComputeCapability": {"version": capability}
    }
    return {"name": f"gpu-{number}", "attributes": attributes, "capacity": _values(memory=memory), **fields}


def mig(card, profile, start, **texts):
    texts = {
        "type": "mig",
        "profile": profile,
        "parentUUID": uuid(card),
        "productName": "NVIDIA A100-SXM4-80GB",
        **texts,
    }
    name = f"gpu-{card}-mig-{profile.replace('.', '')}-{start}"
    return {"name": name, "attributes": {key: {"string": text} for key, text in texts.items()}}


def resource_slice(node, devices, name="", generation=1, count=1, driver=DRIVER, **spec):
    pool = {"name": node, "generation": generation, "resourceSliceCount": count}
    return _object(
        "ResourceSlice", name or node, {"driver": driver, "nodeName": node, "pool": pool, "devices": devices, **spec}
    )


def partitionable(node, cards):
    """For each card a slice with the card and every possible partition, all drawing on one set of counters."""

    def counters(compute, memory, start):
        places = {f"memory-slice-{place}": 1 for place in range(start, start + memory)}
        return _values(multiprocessors=14 * compute, memory=f"{10 * memory}Gi", **places)

    slices = []
    for card in range(cards):
        name = f"gpu-{card}-counter-set"
        devices = [gpu(card, consumesCounters=[{"counterSet": name, "counters": counters(7, 8, 0)}])]
        for profile, (compute, memory, starts) in PLACEMENTS.items():
            for start in starts:
                consumes = [{"counterSet": name, "counters": counters(compute, memory, start)}]
                devices.append({**mig(card, profile, start), "consumesCounters": consumes})
        shared = [{"name": name, "counters": counters(7, 8, 0)}]
        slices.append(resource_slice(node, devices, f"{node}-{card}", count=cards, sharedCounters=shared))
    return slices


def exactly(*selectors, kind=DRIVER, **fields):
    return {"deviceClassName": kind, "selectors": _selectors(selectors), **fields}


def profile(name, **fields):
    return exactly(f"{ATTRIBUTE}.profile == '{name}'", kind=MIG_CLASS, **fields)


def _devices(requests, constraints):
    """A request that is a list has alternatives."""
    listed = [
        {"name": f"r{number}", "exactly": request}
        if isinstance(request, dict)
        else {"name": f"r{number}", "firstAvailable": [{"name": f"a{n}", **each} for n, each in enumerate(request)]}
        for number, request in enumerate(requests or [exactly()])
    ]
    return {"devices": {"requests": listed, "constraints": list(constraints)}}


def claim(name, *requests, constraints=()):
    return _object("ResourceClaim", name, _devices(requests, constraints))


def template(name, *requests, constraints=()):
    return _object("ResourceClaimTemplate", name, {"spec": _devices(requests, constraints)})


def user(name, source, **options):
    """A pod that uses this claim or template."""
    key = "resourceClaimName" if source["kind"] == "ResourceClaim" else "resourceClaimTemplateName"
    made = pod(name, 0, resourceClaims=[{"name": "gpu", key: source["metadata"]["name"]}], **options)
    made["spec"]["containers"][0]["resources"]["claims"] = [{"name": "gpu"}]
    return made
