apiVersion: v1
kind: Service
metadata:
  {{- include "hookline.metadata" (dict "root" . "component" "admin" "suffix" "admin") | nindent 2 }}
spec:
  selector:
    {{- include "hookline.roleSelector" (dict "root" . "role" "admin") | nindent 4 }}
  ports:
    - {name: admin, port: 8645, targetPort: admin, appProtocol: http}
