apiVersion: v1
kind: Service
metadata:
  {{- include "hookline.metadata" (dict "root" . "component" "metrics" "suffix" "metrics" "labels" (dict "hookline-metrics" (include "hookline.fullname" .))) | nindent 2 }}
spec:
  clusterIP: None
  {{- /* A pod's metrics matter most while it is not ready. */}}
  publishNotReadyAddresses: true
  selector:
    {{- include "hookline.selector" (dict "root" .) | nindent 4 }}
  ports:
    - {name: metrics, port: 8645, targetPort: admin, appProtocol: http}
