{{- with $own := .Values.monitoring.rules }}
{{- if .enabled }}
{{- $job := include "hookline.fullname" $ }}
{{- $source := $.Files.Get "files/alerts.yaml"
  | replace "$scope" (printf "namespace=%q, job=%q" $.Release.Namespace $job)
  | replace "$maxBacklogAge" (int .maxBacklogAgeSeconds | toString) }}
{{- $unknown := .disabled | default list }}
{{- $rules := list }}
{{- range (fromYaml $source).rules }}
  {{- if has .alert $unknown }}
    {{- $unknown = without $unknown .alert }}
  {{- else }}
    {{- $_ := mergeOverwrite .labels (dict "namespace" $.Release.Namespace "job" $job) ($own.alertLabels | default dict) }}
    {{- $_ := set .annotations "runbook_url" (printf "%s#%s" $own.runbookUrl (lower .alert)) }}
    {{- $rules = append $rules . }}
  {{- end }}
{{- end }}
{{- with $unknown }}{{ fail (printf "monitoring.rules.disabled: no alert is named %s; files/alerts.yaml has them all" (first .)) }}{{ end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "hookline.metadata" (dict "root" $ "labels" .labels) | nindent 2 }}
spec:
  groups:
    - name: hookline
      rules:
        {{- toYaml $rules | nindent 8 }}
{{- end }}
{{- end }}
