"""Kubernetes objects as plain data."""

GPU = "nvidia.com/gpu"
IMAGE = "localhost/busybox:test"


def node(name, gpus=8, *, resources=None, allocatable=None, labels=None, cpu="64", memory="256Gi", ready=True, **spec):
    gpu_resources = {GPU: gpus} if resources is None else resources
    capacity = {key: str(value) for key, value in {"cpu": cpu, "memory": memory, "pods": 110, **gpu_resources}.items()}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": {"kubernetes.io/hostname": name, **(labels or {})}},
        "spec": spec,
        "status": {
            "capacity": capacity,
            "allocatable": {**capacity, **{key: str(value) for key, value in (allocatable or {}).items()}},
            "conditions": [{"type": "Ready", "status": str(ready)}],
        },
    }


def container(gpus=0, name="main", resource=GPU, sidecar=False, **others):
    limits = {key: str(value) for key, value in {**others, resource: gpus}.items() if value}
    return {"name": name, "image": IMAGE, "resources": {"limits": limits}} | (
        {"restartPolicy": "Always"} if sidecar else {}
    )


def pod(name, gpus=1, on="", *, namespace="default", resource=GPU, cpu=0, memory=0, metadata=None, status=None, **spec):
    containers = [container(gpus, resource=resource, cpu=cpu, memory=memory)]
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "namespace": namespace, **(metadata or {})},
        "spec": {"nodeName": on, "containers": containers, "terminationGracePeriodSeconds": 0, **spec},
    } | ({"status": status} if status else {})


def owned_by(kind, name="owner", **metadata):
    return {
        "ownerReferences": [{"apiVersion": "v1", "kind": kind, "name": name, "uid": "1", "controller": True}],
        **metadata,
    }


def deployment(name, template, replicas=1):
    labels = {"app": name, **template["metadata"].get("labels", {})}
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name, "namespace": template["metadata"]["namespace"]},
        "spec": {
            "replicas": replicas,
            "selector": {"matchLabels": {"app": name}},
            "template": {"metadata": {"labels": labels}, "spec": template["spec"]},
        },
    }


def listing(*items):
    return {"apiVersion": "v1", "items": list(items), "kind": "List", "metadata": {"resourceVersion": ""}}
