"""How both the API server and the kubelet name a DRA device."""

from typing import NamedTuple


class DeviceKey(NamedTuple):
    driver: str
    pool: str
    name: str
