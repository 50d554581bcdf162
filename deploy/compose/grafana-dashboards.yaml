apiVersion: 1
providers:
  - name: gpuslice
    type: file
    options:
      path: /dashboards
