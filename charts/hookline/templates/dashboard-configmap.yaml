{{- with .Values.monitoring.dashboard }}
{{- if .enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "hookline.metadata" (dict "root" $ "suffix" "dashboard" "labels" .labels "annotations" .annotations) | nindent 2 }}
data:
  hookline.json: |
    {{- $.Files.Get "files/dashboard.json" | trim | nindent 4 }}
{{- end }}
{{- end }}
