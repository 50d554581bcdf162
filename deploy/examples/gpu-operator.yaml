# NVIDIA's GPU Operator. In its NRI mode, use gpu-operator-nri.yaml instead.
runtimeClassName: nvidia
nodeSelector:
  nvidia.com/gpu.present: "true"
# From GPU Operator 26.7, set this so that it pauses gpuslice for driver upgrades and MIG changes.
gpuOperatorClient: false
