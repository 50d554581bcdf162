# MicroK8s with its GPU add-on.
kubeletPath: /var/snap/microk8s/common/var/lib/kubelet
runtimeClassName: nvidia
nodeSelector:
  nvidia.com/gpu.present: "true"
