{{- /* A budget for the one embedded pod could only block its node's drain. */}}
{{- if .Values.nats.url }}
{{- range $w := include "hookline.workloads" . | fromJsonArray }}
{{- $own := dict "root" $ "component" $w.component "suffix" $w.suffix }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "hookline.metadata" $own | nindent 2 }}
spec:
  maxUnavailable: {{ toJson $w.maxUnavailable }}
  {{- /* No pod is ready while the broker is away, and that must not block a drain. */}}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "hookline.selector" $own | nindent 6 }}
{{- end }}
{{- end }}
