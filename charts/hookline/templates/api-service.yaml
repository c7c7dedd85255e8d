{{- if .Values.api.enabled }}
apiVersion: v1
kind: Service
metadata:
  {{- include "hookline.metadata" (dict "root" . "component" "api" "suffix" "api") | nindent 2 }}
spec:
  selector:
    {{- include "hookline.roleSelector" (dict "root" . "role" "ingress") | nindent 4 }}
  ports:
    - {name: api, port: 8642, targetPort: api, appProtocol: http}
{{- end }}
