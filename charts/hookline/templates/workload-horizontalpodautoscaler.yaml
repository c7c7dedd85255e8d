{{- range $w := include "hookline.workloads" . | fromJsonArray }}
{{- with $w.autoscaling }}
{{- if eq .kind "hpa" }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  {{- include "hookline.metadata" (dict "root" $ "component" $w.component "suffix" $w.suffix) | nindent 2 }}
spec:
  scaleTargetRef:
    apiVersion: apps/v1
    kind: Deployment
    name: {{ include "hookline.fullname" $ }}-{{ $w.suffix }}
  minReplicas: {{ int .minReplicas }}
  maxReplicas: {{ int .maxReplicas }}
  metrics:
    {{- if .metrics }}
    {{- toYaml .metrics | nindent 4 }}
    {{- else }}
    - type: ContainerResource
      containerResource:
        name: cpu
        container: hookline
        target: {type: Utilization, averageUtilization: {{ int .cpuPercent }}}
    {{- end }}
  {{- with .behavior }}
  behavior:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
{{- end }}
{{- end }}
