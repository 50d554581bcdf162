"""A .proto file, compiled by protoc into the description that protobuf builds its classes from."""

import subprocess
import sys
from pathlib import Path

from google.protobuf import descriptor_pb2, text_format


def described(proto: Path) -> str:
    command = [sys.executable, "-m", "grpc_tools.protoc", "--descriptor_set_out=/dev/stdout", "-I.", proto.name]
    compiled = subprocess.run(command, cwd=proto.parent, check=True, stdout=subprocess.PIPE).stdout
    return text_format.MessageToString(descriptor_pb2.FileDescriptorSet.FromString(compiled))
