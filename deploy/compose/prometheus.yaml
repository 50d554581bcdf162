global:
  scrape_interval: 15s
  evaluation_interval: 15s
rule_files: [gpuslice.rules.yaml]
alerting:
  alertmanagers:
    - static_configs:
        - targets: ["alertmanager:9093"]
scrape_configs:
  - job_name: gpuslice
    honor_labels: true
    static_configs:
      - targets: ["demo:19477"]
