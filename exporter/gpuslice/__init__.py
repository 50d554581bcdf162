"""See shared GPUs in Kubernetes."""

import sys

from gpuslice.released import Forwarder

__version__ = "0.1.0"

sys.meta_path.append(Forwarder())
