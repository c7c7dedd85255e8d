{{- $data := dict }}
{{- if not .Values.existingConfigMap }}
{{- /* A reload takes a file without `routes` for one that was cut short. */}}
{{- $config := merge (dict) (.Values.config | default dict) (dict "routes" dict) }}
{{- $_ := set $data "hookline.yaml" (.Values.configText | default (print (toYaml $config) "\n")) }}
{{- end }}
{{- range $path, $content := .Values.files }}
{{- $_ := set $data (include "hookline.fileKey" $path) $content }}
{{- end }}
{{- with $data }}
apiVersion: v1
kind: ConfigMap
{{- /* The data is not last, where a text's closing line break would be trimmed. */}}
data:
  {{- toYaml . | nindent 2 }}
metadata:
  {{- include "hookline.metadata" (dict "root" $ "suffix" "files") | nindent 2 }}
{{- end }}
