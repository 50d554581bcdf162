# A one-node kind cluster on a Jetson, with NVIDIA's runtime as the default in the node.
# Load the image with `kind load docker-image gpuslice:0.1.0`. Build it with CUDA=13 for Thor.
image:
  pullPolicy: Never
probe:
  maxWorkers: 1
  # An integrated GPU's context is in the host's memory.
  workerMemoryMi: 1024
