apiVersion: v2
name: gpuslice
description: A Prometheus exporter, alerts and dashboards for shared GPUs
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.28.0-0"
keywords: [gpu, nvidia, prometheus, mig, time-slicing]
