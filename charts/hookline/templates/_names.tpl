{{/* At most 30 characters, so that KEDA's keda-hpa-NAME-worker-POOL fits in 63. */}}
{{- define "hookline.fullname" -}}
{{- $name := .Values.fullnameOverride | default (contains "hookline" .Release.Name | ternary .Release.Name (printf "%s-hookline" .Release.Name)) | replace "." "-" -}}
{{- if gt (len $name) 30 -}}
{{- printf "%s-%s" (trunc 23 $name | trimAll "-") (sha256sum $name | trunc 6) -}}
{{- else -}}
{{- $name -}}
{{- end -}}
{{- end -}}

{{/* Takes root, and component unless it is for all of the release's pods. */}}
{{- define "hookline.selector" -}}
app.kubernetes.io/name: hookline
app.kubernetes.io/instance: {{ .root.Release.Name | quote }}
{{- with .component }}
app.kubernetes.io/component: {{ . }}
{{- end }}
{{- end -}}

{{/* Takes the same, and labels. None of those can replace one of the selector's. */}}
{{- define "hookline.labels" -}}
{{- $own := dict
  "app.kubernetes.io/managed-by" .root.Release.Service
  "app.kubernetes.io/version" .root.Chart.AppVersion
  "helm.sh/chart" (printf "%s-%s" .root.Chart.Name .root.Chart.Version | replace "+" "_") -}}
{{- merge (include "hookline.selector" . | fromYaml) (.labels | default dict) (.root.Values.commonLabels | default dict) $own | toYaml -}}
{{- end -}}

{{/* Takes the same, annotations, and the name's suffix. */}}
{{- define "hookline.metadata" -}}
name: {{ list (include "hookline.fullname" .root) .suffix | compact | join "-" }}
namespace: {{ .root.Release.Namespace | quote }}
labels:
  {{- include "hookline.labels" . | nindent 2 }}
{{- with .annotations }}
annotations:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end -}}

{{/* Takes root and role: the selector of the pods that run it. */}}
{{- define "hookline.roleSelector" -}}
{{- include "hookline.selector" (dict "root" .root "component" (empty .root.Values.nats.url | ternary "all" .role)) -}}
{{- end -}}

{{- define "hookline.webhookUrl" -}}
{{- $v := .Values -}}
{{- $hostname := $v.httpRoute.hostnames | default list | first | default "*" -}}
{{- if $v.webhooks.url -}}
{{- $v.webhooks.url -}}
{{- else if $v.ingress.enabled -}}
{{- printf "https://%s" $v.ingress.host -}}
{{- else if and $v.httpRoute.enabled (not (hasPrefix "*" $hostname)) -}}
https://{{ $hostname }}
{{- else -}}
{{- printf "%s://%s-webhooks.%s.svc:%d" (empty $v.webhooks.tlsSecret | ternary "http" "https") (include "hookline.fullname" .) .Release.Namespace (int $v.webhooks.port) -}}
{{- end -}}
{{- end -}}
