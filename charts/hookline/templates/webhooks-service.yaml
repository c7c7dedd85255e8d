apiVersion: v1
kind: Service
metadata:
  {{- include "hookline.metadata" (dict "root" . "component" "webhooks" "suffix" "webhooks" "annotations" .Values.webhooks.annotations) | nindent 2 }}
spec:
  type: {{ .Values.webhooks.type }}
  selector:
    {{- include "hookline.roleSelector" (dict "root" . "role" "ingress") | nindent 4 }}
  ports:
    - name: webhooks
      port: {{ int .Values.webhooks.port }}
      targetPort: webhooks
      appProtocol: {{ empty .Values.webhooks.tlsSecret | ternary "http" "https" }}
