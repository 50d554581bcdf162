"""The part of the v1 pod-resources protocol that gpuslice reads. Protobuf skips every other field."""

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

SERVICE = "/v1.PodResourcesLister"

# By message: each field's name, number and type. A type in brackets is repeated.
_MESSAGES = {
    "Devices": [("resource", 1, "string"), ("ids", 2, "[string]")],
    "Container": [("name", 1, "string"), ("devices", 2, "[Devices]"), ("claims", 5, "[Claim]")],
    "Claim": [("devices", 4, "[ClaimedDevice]")],
    "ClaimedDevice": [("driver", 2, "string"), ("pool", 3, "string"), ("name", 4, "string")],
    "Pod": [("name", 1, "string"), ("namespace", 2, "string"), ("containers", 3, "[Container]")],
    "ListReply": [("pods", 1, "[Pod]")],
    "AllocatableReply": [("devices", 1, "[Devices]")],
}


def _build() -> descriptor_pool.DescriptorPool:
    file = descriptor_pb2.FileDescriptorProto(name="podresources.proto", syntax="proto3")
    for name, fields in _MESSAGES.items():
        message = file.message_type.add(name=name)
        for field_name, number, kind in fields:
            field = message.field.add(name=field_name, number=number)
            field.label = field.LABEL_REPEATED if kind.startswith("[") else field.LABEL_OPTIONAL
            if kind.strip("[]") == "string":
                field.type = field.TYPE_STRING
            else:
                field.type, field.type_name = field.TYPE_MESSAGE, f".{kind.strip('[]')}"
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return pool


_POOL: Any = _build()
ListReply: Any = message_factory.GetMessageClass(_POOL.FindMessageTypeByName("ListReply"))
AllocatableReply: Any = message_factory.GetMessageClass(_POOL.FindMessageTypeByName("AllocatableReply"))
