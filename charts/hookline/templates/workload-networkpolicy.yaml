{{- with $policy := .Values.networkPolicy }}
{{- if .enabled }}
{{- $workloads := include "hookline.workloads" $ | fromJsonArray }}
{{- $scalers := list }}
{{- range $workloads }}{{ if eq .autoscaling.kind "keda" }}{{ $scalers = $policy.kedaFrom | default list }}{{ end }}{{ end }}
{{- range $w := $workloads }}
{{- $own := dict "root" $ "component" $w.component "suffix" $w.suffix }}
{{- $adminFrom := $policy.metricsFrom | default list }}
{{- if has "admin" $w.roles }}{{ $adminFrom = concat $adminFrom $scalers ($policy.adminFrom | default list) }}{{ end }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "hookline.metadata" $own | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "hookline.selector" $own | nindent 6 }}
  policyTypes: [Ingress{{ if $policy.restrictEgress }}, Egress{{ end }}]
  {{- /* A rule with no peers would let everyone in. */}}
  {{- if or $adminFrom (has "ingress" $w.roles) }}
  ingress:
    {{- with $adminFrom }}
    - ports: [{port: 8645, protocol: TCP}]
      from:
        {{- toYaml . | nindent 8 }}
    {{- end }}
    {{- if has "ingress" $w.roles }}
    - ports: [{port: 8644, protocol: TCP}]
      {{- with $policy.webhooksFrom }}
      from:
        {{- toYaml . | nindent 8 }}
        - podSelector:
            matchLabels:
              {{- include "hookline.roleSelector" (dict "root" $ "role" "admin") | nindent 14 }}
      {{- end }}
    {{- if $.Values.api.enabled }}
    - ports: [{port: 8642, protocol: TCP}]
      from:
        {{- $policy.apiFrom | default (list (dict "podSelector" dict)) | toYaml | nindent 8 }}
    {{- end }}
    {{- end }}
  {{- end }}
  {{- if $policy.restrictEgress }}
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    {{- if has "admin" $w.roles }}
    - ports: [{port: 8644, protocol: TCP}]
      to:
        - podSelector:
            matchLabels:
              {{- include "hookline.roleSelector" (dict "root" $ "role" "ingress") | nindent 14 }}
    {{- end }}
    {{- with $w.egress }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
  {{- end }}
{{- end }}
{{- end }}
{{- end }}
