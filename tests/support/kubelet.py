"""A gRPC server with the kubelet's pod-resources service, for replies that a real kubelet cannot be made to give."""

import os
from concurrent.futures import ThreadPoolExecutor

os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")

import grpc

from tests.support.objects import GPU

lister = grpc.protos("tests/support/protos/lister.proto")


def serve(path, services):
    """`services` has, by service and method, a function from a request's bytes and context to a reply's bytes."""
    server = grpc.server(ThreadPoolExecutor(8))
    for service, methods in services.items():
        streams = {"ListAndWatch": grpc.unary_stream_rpc_method_handler}
        handlers = {name: streams.get(name, grpc.unary_unary_rpc_method_handler)(f) for name, f in methods.items()}
        server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(service, handlers)])
    server.add_insecure_port(f"unix:{path}")
    server.start()
    return server


def replicas(base, count):
    return [f"{base}::{number}" for number in range(count)]


def _groups(ids):
    """Ids are a list for nvidia.com/gpu, or a dict by resource. As in real replies, each has its own entry."""
    by_resource = ids if isinstance(ids, dict) else {GPU: ids}
    return [lister.Ids(resource=resource, ids=[each]) for resource, own in by_resource.items() for each in own]


class KubeletSocket:
    def __init__(self, path):
        self.path, self.refusals, self._server = path, {}, None
        self.set([])

    def set(self, allocatable, held=None):
        """`held` has the ids of each pod of the default namespace."""
        pods = [
            lister.Holder(name=name, namespace="default", containers=[lister.Box(name="main", devices=_groups(ids))])
            for name, ids in (held or {}).items()
        ]
        self.replies = {
            "List": lister.Holders(pods=pods).SerializeToString(),
            "GetAllocatableResources": lister.Stock(devices=_groups(allocatable)).SerializeToString(),
        }

    def start(self):
        def method(name):
            def answer(_, context):
                if name in self.refusals:
                    context.abort(self.refusals[name], "rejected")
                return self.replies[name]

            return answer

        self._server = serve(self.path, {"v1.PodResourcesLister": {name: method(name) for name in self.replies}})
        return self

    def stop(self):
        if self._server:
            self._server.stop(0).wait()
