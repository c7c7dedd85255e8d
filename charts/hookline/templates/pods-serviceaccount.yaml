apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "hookline.metadata" (dict "root" .) | nindent 2 }}
automountServiceAccountToken: false
