{{- if .Values.dashboards.enabled }}
{{- range $path, $json := .Files.Glob "files/*.json" }}
{{- $suffix := base $path | trimPrefix "gpuslice" | trimSuffix ".json" }}
{{- $metadata := include "gpuslice.metadata" (list $ $suffix $.Values.dashboards.labels) | fromYaml }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- merge (pick $.Values.dashboards "namespace" "annotations" | deepCopy) $metadata | toYaml | nindent 2 }}
data:
  {{ base $path }}: {{ toString $json | fromJson | toRawJson | quote }}
{{- end }}
{{- end }}
