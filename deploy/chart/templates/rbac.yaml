{{- range $component := ternary (list "node" "cluster") (list "node") .Values.cluster.enabled }}
{{- $name := printf "%s-%s" (include "gpuslice.name" $) $component }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "gpuslice.metadata" (list $ (printf "-%s" $component) dict) | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels:
    {{- include "gpuslice.labels" $ | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [nodes, pods]
    verbs: [list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [resourceslices{{ if eq $component "cluster" }}, resourceclaims, deviceclasses{{ end }}]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "gpuslice.labels" $ | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ $name }}
subjects:
  - kind: ServiceAccount
    name: {{ $name }}
    namespace: {{ $.Release.Namespace | quote }}
{{- end }}
