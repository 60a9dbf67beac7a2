{{/* Gives the bytes of cache.memory and kafka.memory. Envoy's bootstrap sets them aside for the module, whether or not a route uses them. */}}
{{- define "seawall.moduleBudget" -}}
{{- $c := .Values.config }}{{ $buffer := 0 -}}
{{- if $c.kafka }}{{ $buffer = include "seawall.bufferMemory" $c }}{{ end -}}
{{ add (include "seawall.cacheMemory" $c) $buffer }}
{{- end -}}

{{/* Takes the name of a resource and two quantities, of which one may be absent. Gives their sum. */}}
{{- define "seawall.sum" -}}
{{- $name := first . }}{{ $total := 0.0 -}}
{{- range compact (rest .) -}}
  {{- $text := toJson . | trimAll "\"" -}}
  {{- if eq $name "cpu" -}}
    {{- $total = mulf (trimSuffix "m" $text) (ternary 1 1000 (hasSuffix "m" $text)) | addf $total -}}
  {{- else if regexMatch `^[0-9.]+(k|M|G|Ki|Mi|Gi)?$` $text -}}
    {{- $total = divf (include "seawall.bytes" .) 1048576 | addf $total -}}
  {{- else -}}
    {{- fail (printf "edge.module adds resources to edge.resources, so write %s: %s in Mi or Gi" $name $text) -}}
  {{- end -}}
{{- end -}}
{{ ceil $total | int64 }}{{ ternary "m" "Mi" (eq $name "cpu") }}
{{- end -}}

{{/*
Gives the resources of Envoy's container, as JSON. With the module it has the CPU and the memory
of two containers, and a limit only where both would have one.
*/}}
{{- define "seawall.envoyResources" -}}
{{- $all := deepCopy (.Values.edge.resources | default dict) }}{{ $own := .Values.resources | default dict -}}
{{- if .Values.edge.module -}}
  {{- $requests := $all.requests | default dict }}{{ $limits := $all.limits | default dict -}}
  {{- range $name := list "cpu" "memory" -}}
    {{- $envoyLimit := get $limits $name }}{{ $ownLimit := get ($own.limits | default dict) $name -}}
    {{- /* Kubernetes takes the limit for a request that is left out. */ -}}
    {{- $both := list (get $requests $name | default $envoyLimit) (get ($own.requests | default dict) $name | default $ownLimit) -}}
    {{- if compact $both }}{{ $_ := set $requests $name (include "seawall.sum" (prepend $both $name)) }}{{ end -}}
    {{- $_ := unset $limits $name -}}
    {{- if and $envoyLimit $ownLimit }}{{ $_ = set $limits $name (include "seawall.sum" (list $name $envoyLimit $ownLimit)) }}{{ end -}}
  {{- end -}}
  {{- $_ := set $all "requests" $requests }}{{ $_ = set $all "limits" $limits -}}
{{- end -}}
{{ toJson $all }}
{{- end -}}

{{/* Ends the render if envoy-config or Envoy would refuse the module. */}}
{{- define "seawall.checkModule" -}}
{{- /* A tag tells its version if it is written as Envoy's own are. */ -}}
{{- range regexFindAll `v1\.[0-9]+` (printf "v%s %v" .Values.edge.image.version .Values.edge.image.tag) -1 -}}
  {{- if lt (trimPrefix "v1." . | atoi) 39 }}{{ fail (printf "edge.image: the module needs Envoy 1.39 or later, but found %s" .) }}{{ end -}}
{{- end -}}
{{- $limit := include "seawall.bytes" (include "seawall.envoyResources" . | fromJson).limits.memory | int64 -}}
{{- /* envoy-config asks for 256 MiB for the rest of the module, and 128 MiB for Envoy. */ -}}
{{- $needed := add (include "seawall.moduleBudget" .) (mul 384 1048576) -}}
{{- if and $limit (lt $limit $needed) -}}
  {{- fail (printf "resources.limits.memory and edge.resources.limits.memory: Envoy and the module need at least %dMi together" (div (add $needed 1048575) 1048576)) -}}
{{- end -}}
{{- end -}}
