"""The scheduler's rules about other pods and about volumes, as plain data."""

HOST, ZONE, RACK = "kubernetes.io/hostname", "topology.kubernetes.io/zone", "example.com/rack"
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def term(key, app, **fields):
    return {"topologyKey": key, "labelSelector": {"matchLabels": {"app": app}}, **fields}


def affinity(near=(), apart=(), zones=()):
    found = {
        name: {_REQUIRED: list(terms)} for name, terms in (("podAffinity", near), ("podAntiAffinity", apart)) if terms
    }
    return found | ({"nodeAffinity": {_REQUIRED: _in(ZONE, zones)}} if zones else {})


def spread(key, app, skew=1, **fields):
    return {**term(key, app), "maxSkew": skew, "whenUnsatisfiable": "DoNotSchedule", **fields}


def labelled(pod, **labels):
    return {**pod, "metadata": {**pod["metadata"], "labels": labels}}


def with_port(pod, port, **fields):
    [main] = pod["spec"]["containers"]
    ports = [{"containerPort": port, "hostPort": port, **fields}]
    return {**pod, "spec": {**pod["spec"], "containers": [{**main, "ports": ports}]}}


def mounts(*claims):
    return [{"name": f"v{number}", "persistentVolumeClaim": {"claimName": name}} for number, name in enumerate(claims)]


def _in(key, values):
    return {"nodeSelectorTerms": [{"matchExpressions": [{"key": key, "operator": "In", "values": list(values)}]}]}


def volume(name, *where, key=ZONE, storage_class="", mode="ReadWriteMany", **spec):
    spec |= {
        "capacity": {"storage": "10Gi"},
        "accessModes": [mode],
        "storageClassName": storage_class,
        "csi": {"driver": "example.com", "volumeHandle": name},
    }
    reach = {"nodeAffinity": {"required": _in(key, where)}} if where else {}
    return {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name}, "spec": spec | reach}


def volume_claim(name, storage_class="", mode="ReadWriteMany", **spec):
    spec |= {"accessModes": [mode], "storageClassName": storage_class, "resources": {"requests": {"storage": "1Gi"}}}
    return {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": name}, "spec": spec}


def disk(name, *where, mode="ReadWriteMany", **options):
    """A volume, and a claim that names it."""
    return volume(name, *where, mode=mode, **options), volume_claim(name, mode=mode, volumeName=name)


def storage_class(name, *zones, provisioner="example.com", waits=True):
    allowed = (
        {"allowedTopologies": [{"matchLabelExpressions": [{"key": ZONE, "values": list(zones)}]}]} if zones else {}
    )
    return {
        "apiVersion": "storage.k8s.io/v1",
        "kind": "StorageClass",
        "metadata": {"name": name},
        "provisioner": provisioner,
        "volumeBindingMode": "WaitForFirstConsumer" if waits else "Immediate",
        **allowed,
    }


def namespace(name, **labels):
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}}


def priority_class(name, value):
    return {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": name}, "value": value}
