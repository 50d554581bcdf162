# For NVIDIA's device plugin: four replicas of each card.
apiVersion: v1
kind: ConfigMap
metadata:
  name: time-slicing
data:
  four: |
    version: v1
    sharing:
      timeSlicing:
        failRequestsGreaterThanOne: true
        resources:
          - name: nvidia.com/gpu
            replicas: 4
