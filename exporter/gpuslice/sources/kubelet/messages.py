"""The kubelet's replies, as protoc describes them from pod_resources.proto.

The description is loaded as data, because protoc's Python output runs only on a protobuf as new as itself.
"""

from importlib.resources import files
from typing import Any

from google.protobuf import descriptor_pb2, message_factory, text_format

SERVICE = "/v1.PodResourcesLister"

_COMPILED = files("gpuslice.sources.kubelet").joinpath("pod_resources.txtpb").read_text()
_MESSAGES = message_factory.GetMessages(text_format.Parse(_COMPILED, descriptor_pb2.FileDescriptorSet()).file)

ListReply: Any = _MESSAGES["gpuslice.kubelet.ListReply"]
AllocatableReply: Any = _MESSAGES["gpuslice.kubelet.AllocatableReply"]
