{{- if include "gpuslice.wanted" (list . .Values.prometheusRule.enabled "PrometheusRule") }}
{{- $source := .Files.Get "files/rules.yaml" | fromYaml }}
{{- $base := trimSuffix "/" .Values.prometheusRule.runbookBaseUrl }}
{{- $groups := list }}
{{- range $group := $source.groups }}
  {{- $rules := list }}
  {{- range $rule := $group.rules }}
    {{- $own := get $.Values.prometheusRule.alerts ($rule.alert | default "") | default dict }}
    {{- if $rule.alert }}
      {{- $threshold := dig "threshold" (get $source.thresholds $rule.alert) $own }}
      {{- $_ := set $rule "expr" (replace "__THRESHOLD__" (toString $threshold) $rule.expr) }}
      {{- $_ = set $rule "for" (dig "for" $rule.for $own) }}
      {{- $_ = set $rule.labels "severity" (dig "severity" $rule.labels.severity $own) }}
      {{- $_ = set $rule.annotations "runbook_url" (printf "%s/%s.md" $base $rule.alert) }}
      {{- include "gpuslice.linkDashboard" (list $rule.annotations $.Values.prometheusRule.grafanaUrl) }}
    {{- end }}
    {{- $expected := or $.Values.cluster.enabled (ne ($rule.alert | default "") "GpusliceClusterExporterMissing") }}
    {{- if dig "enabled" $expected $own }}
      {{- $rules = append $rules $rule }}
    {{- end }}
  {{- end }}
  {{- if $rules }}
    {{- $groups = append $groups (dict "name" $group.name "rules" $rules) }}
  {{- end }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "gpuslice.metadata" (list . "" .Values.prometheusRule.labels) | nindent 2 }}
spec:
  groups:
    {{- toYaml $groups | nindent 4 }}
{{- end }}
