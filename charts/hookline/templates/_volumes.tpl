{{/* Takes root and w: each volume's source, by name. None is mounted by subPath, which would stop its updates. */}}
{{- define "hookline.volumes" -}}
{{- $v := .root.Values -}}
{{- $name := include "hookline.fullname" .root -}}
tmp:
  emptyDir: {sizeLimit: 256Mi}
config:
  projected:
    sources:
      - configMap:
          name: {{ $v.existingConfigMap | default (print $name "-files") | quote }}
          items:
            - {key: hookline.yaml, path: hookline.yaml}
      {{- with $v.files }}
      - configMap:
          name: {{ $name }}-files
          items:
            {{- range $path, $_ := . }}
            - {key: {{ include "hookline.fileKey" $path | quote }}, path: {{ quote $path }}}
            {{- end }}
      {{- end }}
{{- with .w.secrets }}
secrets:
  projected:
    sources:
      {{- range . }}
      - secret: {name: {{ quote . }}}
      {{- end }}
{{- end }}
{{- if and $v.webhooks.tlsSecret (has "ingress" .w.roles) }}
webhook-tls:
  {{- include "hookline.secretVolume" (list $v.webhooks.tlsSecret "tls.crt" "tls.key") }}
{{- end }}
{{- if not $v.nats.url }}
data:
  persistentVolumeClaim: {claimName: {{ $v.persistence.existingClaim | default $name | quote }}}
{{- else }}
{{- if eq $v.nats.auth "creds" }}
nats-creds:
  {{- include "hookline.secretVolume" (list .w.natsSecret "nats.creds") }}
{{- end }}
{{- with $v.nats.tls.caSecret }}
nats-ca:
  {{- include "hookline.secretVolume" (list . "ca.crt") }}
{{- end }}
{{- with $v.nats.tls.clientSecret }}
nats-tls:
  {{- include "hookline.secretVolume" (list . "tls.crt" "tls.key") }}
{{- end }}
{{- end }}
{{- end -}}

{{/* Takes a Secret's name and then the keys to mount, so that a server's key beside its ca.crt stays out. */}}
{{- define "hookline.secretVolume" }}
  secret:
    secretName: {{ first . | quote }}
    items:
      {{- range rest . }}
      - {key: {{ . }}, path: {{ . }}}
      {{- end }}
{{- end -}}

{{/* A ConfigMap's key cannot hold a path. */}}
{{- define "hookline.fileKey" -}}
{{- printf "%s-%s" (sha256sum . | trunc 8) (regexReplaceAll "[^A-Za-z0-9_.-]" (base .) "_") -}}
{{- end -}}
