# Four busy tenants for ten minutes.
apiVersion: batch/v1
kind: Job
metadata:
  name: gpuslice-load
spec:
  parallelism: 4
  completions: 4
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      # runtimeClassName: nvidia  # where NVIDIA's runtime is not the default
      tolerations:
        - key: nvidia.com/gpu
          operator: Exists
      containers:
        - name: load
          image: gpuslice:0.1.0
          args: [load, --duration, 10m]
          resources:
            limits:
              nvidia.com/gpu: 1
