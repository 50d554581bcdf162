apiVersion: v1
kind: Namespace
metadata:
  name: gpuslice
  labels:
    # The DaemonSet has hostPID and a hostPath volume.
    pod-security.kubernetes.io/enforce: privileged
