apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [namespace.yaml, gpuslice.yaml]
images:
  - name: gpuslice
    newName: gpuslice  # No image is published. Put yours here.
