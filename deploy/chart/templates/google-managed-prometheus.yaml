{{- $values := .Values.googleManagedPrometheus | default dict }}
{{- if $values.enabled }}
{{- $endpoint := mergeOverwrite (dict "port" "metrics" "interval" ($values.interval | default "30s")) ($values.endpoint | default dict) }}
apiVersion: monitoring.googleapis.com/v1
kind: PodMonitoring
metadata:
  {{- include "gpuslice.metadata" (list . "" dict) | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "gpuslice.selector" . | nindent 6 }}
  endpoints:
    {{- list $endpoint | toYaml | nindent 4 }}
  # It has no honorLabels. This keeps our `pod`; our `namespace` becomes exported_namespace, which the rules read.
  targetLabels:
    metadata: []
{{- if ne (toString .Values.prometheusRule.enabled) "false" }}
{{- include "gpuslice.checkInterval" (list "googleManagedPrometheus" $endpoint.interval) }}
{{- range $name, $_ := pick (.Values.prometheusRule.alertLabels | default dict) "project_id" "location" "cluster" }}
{{- fail (printf "Google Managed Prometheus sets %s itself, and refuses rules that do; remove it from prometheusRule.alertLabels" $name) }}
{{- end }}
{{- $rules := include "gpuslice.rules" . | fromYaml }}
{{- range $rules.groups }}
{{- $_ := set . "interval" (.interval | default "1m") }}
{{- end }}
---
apiVersion: monitoring.googleapis.com/v1
kind: ClusterRules
metadata:
  name: {{ include "gpuslice.name" . }}
  labels:
    {{- include "gpuslice.labels" . | nindent 4 }}
spec:
  {{- toYaml $rules | nindent 2 }}
{{- end }}
{{- end }}
