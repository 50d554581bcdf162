# GKE Standard with Google's driver and device plugin. No runtime hands over the driver or the device files there.
privileged: true
driverHostPath: /home/kubernetes/bin/nvidia
affinity:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms:
        - matchExpressions:
            - key: cloud.google.com/gke-accelerator
              operator: Exists
