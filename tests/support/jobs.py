"""Jobs, queues and events of other systems, as plain data."""

import datetime

from tests.support.objects import GPU, owned_by, pod

KUEUE = "kueue.x-k8s.io"


def ago(minutes):
    return (datetime.datetime.now(datetime.UTC) - datetime.timedelta(minutes=minutes)).strftime("%Y-%m-%dT%H:%M:%SZ")


def thing(api_version, kind, name, spec=None, status=None, **metadata):
    found = {"apiVersion": api_version, "kind": kind, "metadata": {"name": name, **metadata}, "spec": spec or {}}
    return found | ({"status": status} if status else {})


def template(gpus=1, **options):
    return {"spec": {**pod("", gpus, **options)["spec"], "restartPolicy": "Never"}}


def job(name, pods=1, gpus=1, labels=None, status=None, **spec):
    spec = {"parallelism": pods, "completions": pods, "template": template(gpus), **spec}
    return thing("batch/v1", "Job", name, spec, status, labels=labels or {})


def training(name, pods, gpus, **options):
    """An Indexed Job whose pods address each other, and so a gang."""
    return job(name, pods, completionMode="Indexed", template=template(gpus, subdomain=name, **options))


def members(name, sizes, **options):
    """The pods of a PyTorchJob."""
    metadata = owned_by("PyTorchJob", name, labels={"training.kubeflow.org/job-name": name})
    return [pod(f"{name}-{number}", size, metadata=metadata, **options) for number, size in enumerate(sizes)]


def workload(name, pods=1, gpus=1, *, queue="main", conditions=(), spec=None, status=None, owner="Job", **options):
    sets = [{"name": "main", "count": pods, "template": template(gpus, **options)}]
    return thing(
        f"{KUEUE}/v1beta2",
        "Workload",
        f"job-{name}-12345",
        {"queueName": queue, "podSets": sets, **(spec or {})},
        {"conditions": list(conditions), **(status or {})},
        **(owned_by(owner, name) if owner else {}),
    )


def not_reserved(message="", reason="Pending"):
    return [{"type": "QuotaReserved", "status": "False", "reason": reason, "message": message}]


def queues(nominal=8, used=0, labels=None, **spec):
    """A LocalQueue called main, its ClusterQueue, and one flavor."""

    def gpus(**amounts):
        return [{"name": "cards", "resources": [{"name": GPU, **amounts}]}]

    api = f"{KUEUE}/v1beta2"
    spec = {"namespaceSelector": {}, "resourceGroups": [{"flavors": gpus(nominalQuota=nominal)}], **spec}
    return [
        thing(api, "LocalQueue", "main", {"clusterQueue": "team"}),
        thing(api, "ClusterQueue", "team", spec, {"flavorsReservation": gpus(total=used)}),
        thing(api, "ResourceFlavor", "cards", {"nodeLabels": labels or {}}),
    ]


def quota(hard, used=0, **spec):
    key = f"requests.{GPU}"
    limits = {"hard": {key: str(hard)}}
    return thing("v1", "ResourceQuota", "gpus", {**limits, **spec}, {**limits, "used": {key: str(used)}})


def event(about, source, reason, message, first=1, last=None, kind="Pod"):
    return {
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {"name": f"{about}.{reason.lower()}.{first}", "namespace": "default"},
        "involvedObject": {"kind": kind, "namespace": "default", "name": about},
        "source": {"component": source},
        "reason": reason,
        "message": message,
        "firstTimestamp": ago(first),
        "lastTimestamp": ago(first if last is None else last),
    }


def definition(api_version, kind, scope="Namespaced"):
    """A CustomResourceDefinition that takes any fields. No controller stands behind it."""
    group, version, plural = *api_version.split("/"), f"{kind.lower()}s"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    served = {"name": version, "served": True, "storage": True, "schema": schema, "subresources": {"status": {}}}
    spec = {"group": group, "scope": scope, "names": {"kind": kind, "plural": plural}, "versions": [served]}
    return thing("apiextensions.k8s.io/v1", "CustomResourceDefinition", f"{plural}.{group}", spec)
