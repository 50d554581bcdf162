# k0s with the GPU Operator.
kubeletPath: /var/lib/k0s/kubelet
runtimeClassName: nvidia
nodeSelector:
  nvidia.com/gpu.present: "true"
