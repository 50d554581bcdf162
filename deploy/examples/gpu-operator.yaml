# NVIDIA's GPU Operator. In its NRI mode there is no nvidia runtime class; remove that line.
runtimeClassName: nvidia
nodeSelector:
  nvidia.com/gpu.present: "true"
# From GPU Operator 26.7, set this so that it pauses gpuslice for driver upgrades and MIG changes.
gpuOperatorClient: false
