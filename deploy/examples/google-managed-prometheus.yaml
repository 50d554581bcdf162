# Google Cloud's Managed Service for Prometheus, with managed collection. It reads neither a PodMonitor nor a
# PrometheusRule. Add this to your platform's file: -f gke.yaml -f google-managed-prometheus.yaml
googleManagedPrometheus:
  enabled: true
  # It bills by the sample.
  interval: 60s
