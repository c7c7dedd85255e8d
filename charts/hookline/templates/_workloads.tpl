{{/*
The Deployments, as a JSON list. Each has the keys of a role in values.yaml with their defaults, and:
component, suffix (of its name), roles, args, and scale (the query that asks for its demand).
*/}}
{{- define "hookline.workloads" -}}
{{- include "hookline.validate" . -}}
{{- $v := .Values -}}
{{- $roles := list "ingress" "worker" "delivery" "admin" -}}
{{- $all := list -}}
{{- if $v.nats.url -}}
  {{- $pooled := list -}}
  {{- range $name, $pool := $v.pools -}}
    {{- $pooled = concat $pooled $pool.routes -}}
    {{- $routes := join "," $pool.routes -}}
    {{- $all = append $all (dict "component" (print "worker-" $name) "roles" (list "worker") "layers" (list $pool)
      "args" (list "--roles=worker" (print "--routes=" $routes)) "scale" (print "role=worker&routes=" $routes)) -}}
  {{- end -}}
  {{- range $role := $roles -}}
    {{- $w := dict "component" $role "roles" (list $role) "layers" (list (get $v.roles $role))
      "args" (list (print "--roles=" $role)) "scale" (print "role=" $role) -}}
    {{- if and (eq $role "worker") $pooled -}}
      {{- $_ := set $w "args" (append $w.args (print "--except-routes=" (join "," $pooled))) -}}
      {{- $_ := set $w "scale" (print $w.scale "&except_routes=" (join "," $pooled)) -}}
    {{- end -}}
    {{- $all = append $all $w -}}
  {{- end -}}
{{- else -}}
  {{- $layers := list -}}
  {{- range $roles }}{{ $layers = append $layers (get $v.roles .) }}{{ end -}}
  {{- $all = list (dict "component" "all" "roles" $roles "layers" $layers "args" list) -}}
{{- end -}}

{{- range $w := $all -}}
  {{- $_ := set $w "suffix" (empty $v.nats.url | ternary "" $w.component) -}}
  {{- $defaults := dict "replicas" (empty $v.nats.url | ternary 1 2) "maxUnavailable" 1 "natsSecret" $v.nats.secret
    "drainSeconds" (hasPrefix "worker" $w.component | ternary 120 20)
    "autoscaling" (dict "kind" "none" "minReplicas" 2 "maxReplicas" 10 "jobsPerPod" 16 "cpuPercent" 70) -}}
  {{- range $layer := concat (list $defaults $v.pods) (compact $w.layers) -}}
    {{- include "hookline.addLayer" (list $w (deepCopy $layer)) -}}
  {{- end -}}
  {{- $_ := unset $w "layers" -}}
  {{- include "hookline.validateWorkload" (dict "root" $ "w" $w) -}}
{{- end -}}
{{- toJson $all -}}
{{- end -}}

{{/* Lays the second map over the first. A variable is replaced whole, since it has only one source. */}}
{{- define "hookline.addLayer" -}}
{{- $w := first . -}}
{{- range $key, $value := last . -}}
  {{- if kindIs "slice" $value -}}
    {{- $value = concat (get $w $key | default list) $value | uniq -}}
  {{- else if kindIs "map" $value -}}
    {{- $under := get $w $key | default dict -}}
    {{- if eq $key "env" }}{{ range keys $value }}{{ $_ := unset $under . }}{{ end }}{{ end -}}
    {{- $value = mergeOverwrite $under $value -}}
  {{- end -}}
  {{- $_ := set $w $key $value -}}
{{- end -}}
{{- end -}}
