apiVersion: 1
datasources:
  - name: Simulated data
    type: prometheus
    access: proxy
    url: http://prometheus:9090
    isDefault: true
