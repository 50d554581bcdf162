# k3s on a Jetson. k3s makes the nvidia runtime class when it finds the runtime. Build the image with CUDA=13 for Thor.
runtimeClassName: nvidia
probe:
  maxWorkers: 1
  # An integrated GPU's context is in the host's memory.
  workerMemoryMi: 1024
