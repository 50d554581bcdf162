"""The cluster exporter's view of the API server: every node, and every unfinished pod."""

from gpuslice.model.claims import Dra
from gpuslice.model.cluster import Cluster
from gpuslice.sources.health import Health
from gpuslice.sources.kubernetes import wire
from gpuslice.sources.kubernetes.api.connection import Connection
from gpuslice.sources.kubernetes.api.mirror import Mirror
from gpuslice.sources.kubernetes.collection import UNFINISHED, Collection
from gpuslice.sources.kubernetes.kinds.claims import CLAIMS, CLASSES
from gpuslice.sources.kubernetes.kinds.nodes import to_node
from gpuslice.sources.kubernetes.kinds.pods import to_pod
from gpuslice.sources.kubernetes.kinds.slices import slices


class ClusterObjects:
    def __init__(self, connection: Connection, health: Health, silence: float) -> None:
        self.mirror = Mirror(connection, health, silence)
        self._nodes = self.mirror.watch(Collection("/api/v1/nodes", wire.Node, to_node))
        self._pods = self.mirror.watch(Collection("/api/v1/pods", wire.Pod, to_pod, UNFINISHED))

    def read(self) -> Cluster:
        return Cluster(self._nodes.values(), self._pods.values())


class ClusterClaims:
    def __init__(self, connection: Connection, drivers: frozenset[str], health: Health, silence: float) -> None:
        self.mirror = Mirror(connection, health, silence)
        self._slices = self.mirror.watch(slices(drivers))
        self._classes = self.mirror.watch(CLASSES)
        self._claims = self.mirror.watch(CLAIMS)

    def read(self) -> Dra:
        return Dra(self._slices.values(), self._classes.values(), self._claims.values())
