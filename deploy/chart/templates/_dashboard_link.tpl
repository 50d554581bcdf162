{{/* Takes an alert's annotations and Grafana's address. With no address, the link is left out. */}}
{{- define "gpuslice.linkDashboard" -}}
{{- $annotations := index . 0 }}
{{- with index . 1 }}
  {{- $_ := set $annotations "dashboard_url" (replace "https://grafana.example" (trimSuffix "/" .) $annotations.dashboard_url) }}
{{- else }}
  {{- $_ := unset $annotations "dashboard_url" }}
{{- end }}
{{- end }}
