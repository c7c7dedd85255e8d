{{- range $w := include "hookline.workloads" . | fromJsonArray }}
{{- $v := $.Values }}
{{- $own := dict "root" $ "w" $w "component" $w.component "suffix" $w.suffix }}
{{- $volumes := include "hookline.volumes" $own | fromYaml }}
{{- /* Load balancers go on sending for a moment after a pod leaves its Service. */}}
{{- $linger := eq $w.component "ingress" | ternary 10 0 }}
{{- $annotations := $w.annotations | default dict }}
{{- if $v.rollOnConfigChange }}
{{- $_ := set $annotations "checksum/config" (list $v.config $v.configText $v.files | toJson | sha256sum) }}
{{- end }}
{{- /* The scheduler drops the whole spread on nodes that lack one of its labels, as those with no zone do. */}}
{{- if and $v.nats.url (has "kubernetes.io/hostname" ($w.spreadOver | default list)) (not (dig "affinity" "podAntiAffinity" "" $w)) }}
{{- $term := dict "topologyKey" "kubernetes.io/hostname" "labelSelector" (dict "matchLabels" (include "hookline.selector" $own | fromYaml)) }}
{{- $apart := dict "preferredDuringSchedulingIgnoredDuringExecution" (list (dict "weight" 1 "podAffinityTerm" $term)) }}
{{- $_ := set $w "affinity" (set ($w.affinity | default dict) "podAntiAffinity" $apart) }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "hookline.metadata" $own | nindent 2 }}
spec:
  {{- if eq $w.autoscaling.kind "none" }}
  replicas: {{ int $w.replicas }}
  {{- end }}
  strategy:
    {{- if $v.nats.url }}
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 25%}
    {{- else }}
    {{- /* Only one process at a time can use the volume. */}}
    type: Recreate
    {{- end }}
  selector:
    matchLabels:
      {{- include "hookline.selector" $own | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "hookline.labels" (merge (dict "labels" $w.labels) $own) | nindent 8 }}
      {{- with $annotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ $w.serviceAccountName | default (include "hookline.fullname" $) | quote }}
      automountServiceAccountToken: {{ $w.automountServiceAccountToken | default false }}
      enableServiceLinks: false
      {{- /* After the drain, a process may need 10 s to give up on a silent broker. */}}
      terminationGracePeriodSeconds: {{ add $linger $w.drainSeconds 15 }}
      {{- with $w.podSecurityContext }}
      securityContext:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with $v.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      {{- range $key := list "priorityClassName" "nodeSelector" "tolerations" "affinity" "initContainers" }}
      {{- with get $w $key }}
      {{- dict $key . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      {{- if and $v.nats.url $w.spreadOver }}
      topologySpreadConstraints:
        {{- range $w.spreadOver }}
        - topologyKey: {{ quote . }}
          maxSkew: 1
          whenUnsatisfiable: {{ empty $w.spreadStrictly | ternary "ScheduleAnyway" "DoNotSchedule" }}
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              {{- include "hookline.selector" $own | nindent 14 }}
        {{- end }}
      {{- end }}
      containers:
        - name: hookline
          {{- with $v.image }}
          image: {{ print .repository (empty .digest | ternary (print ":" (.tag | default $.Chart.AppVersion)) (print "@" .digest)) | quote }}
          imagePullPolicy: {{ .pullPolicy }}
          {{- end }}
          args: {{ prepend $w.args "serve" | toJson }}
          {{- with $w.secrets }}
          envFrom:
            {{- range . }}
            - secretRef: {name: {{ quote . }}}
            {{- end }}
          {{- end }}
          env:
            {{- include "hookline.env" $own | trim | nindent 12 }}
          ports:
            - {name: admin, containerPort: 8645}
            {{- if has "ingress" $w.roles }}
            - {name: webhooks, containerPort: 8644}
            {{- if $v.api.enabled }}
            - {name: api, containerPort: 8642}
            {{- end }}
            {{- end }}
          {{- /* The embedded broker recovers its store before the port opens, and a kill would start that again. */}}
          startupProbe:
            httpGet: {path: /healthz, port: admin}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: {{ empty $v.nats.url | ternary 1800 300 }}
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          {{- /* It outlasts a broker's election, in which senders are better off with a 503 and Retry-After. */}}
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 5
            timeoutSeconds: 3
            failureThreshold: 3
          {{- with $linger }}
          lifecycle:
            preStop:
              sleep: {seconds: {{ . }}}
          {{- end }}
          terminationMessagePolicy: FallbackToLogsOnError
          {{- range $key := list "resources" "securityContext" }}
          {{- with get $w $key }}
          {{- dict $key . | toYaml | nindent 10 }}
          {{- end }}
          {{- end }}
          volumeMounts:
            {{- range $name, $_ := $volumes }}
            {{- with get (dict "tmp" "/tmp" "data" "/var/lib/hookline") $name }}
            - {name: {{ $name }}, mountPath: {{ . }}}
            {{- else }}
            - {name: {{ $name }}, mountPath: /etc/hookline/{{ $name }}, readOnly: true}
            {{- end }}
            {{- end }}
            {{- with $w.volumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        {{- range $name, $source := $volumes }}
        - name: {{ $name }}
          {{- toYaml $source | nindent 10 }}
        {{- end }}
        {{- with $w.volumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
{{- end }}
