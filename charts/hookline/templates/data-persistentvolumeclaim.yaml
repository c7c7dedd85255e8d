{{- if not (or .Values.nats.url .Values.persistence.existingClaim) }}
{{- $keep := dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Delete=false,Prune=false" }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "hookline.metadata" (dict "root" . "annotations" $keep) | nindent 2 }}
spec:
  accessModes: [ReadWriteOnce]
  {{- with .Values.persistence.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests:
      storage: {{ .Values.persistence.size }}
{{- end }}
