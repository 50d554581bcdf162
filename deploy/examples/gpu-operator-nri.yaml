# NVIDIA's GPU Operator with cdi.nriPluginEnabled. There is no nvidia runtime class then, and NVIDIA_VISIBLE_DEVICES does
# nothing: this annotation brings the driver and the cards. It works only in the operator's own namespace, and in those
# that its values list. Without that entry the pod starts, but has no driver:
#   toolkit:
#     env:
#       - {name: NRI_MANAGEMENT_CDI_DEVICE_NAMESPACES, value: gpuslice}
podAnnotations:
  nvidia.cdi.k8s.io/container.gpuslice: management.nvidia.com/gpu=all
nodeSelector:
  nvidia.com/gpu.present: "true"
# From GPU Operator 26.7, set this so that it pauses gpuslice for driver upgrades and MIG changes.
gpuOperatorClient: false
