"""Controllers and their pods, made some minutes ago."""

from tests.support.jobs import ago, template, thing
from tests.support.objects import owned_by, pod


def made(item, minutes):
    return item | {"metadata": item["metadata"] | {"creationTimestamp": ago(minutes)}}


def apps(kind, status=None, name="j", **metadata):
    return thing("apps/v1", kind, name, {"replicas": 2, "template": template()}, status, **metadata)


def its_pod(kind, minutes, name="j"):
    return pod(
        f"{name}-0", 1, "a", status={"phase": "Running"}, metadata=owned_by(kind, name, creationTimestamp=ago(minutes))
    )
