{{/*
The sidecar refuses a reload that cannot take effect, so the pods must roll on every
such change. A test holds this file to the sidecar's own rule. A render does not know
what runs now, so the reverse of such a change rolls them too.
*/}}

{{/* Changes when the pods must restart. Any other change is reloaded in place. */}}
{{- define "seawall.checksum" -}}
{{- $needs := include "seawall.needs" . | fromYaml -}}
{{- /* Envoy's breakers have room for 50,000 more held requests than they were set for. */ -}}
{{- $envoy := list $needs.failOpen $needs.timeout $needs.holds (div $needs.streams 50000) (include "seawall.bypassRoutes" .) (dig "cors" "origins" list .Values.config) -}}
{{- /* The bootstrap divides the container's memory between Envoy and the module. */ -}}
{{- if .Values.edge.module }}{{ $envoy = include "seawall.moduleBudget" . | append $envoy }}{{ end -}}
{{- $listen := list (not .Values.config.workloads) .Values.grpc.tls -}}
{{ list $envoy $listen (include "seawall.backends" .) | toJson | sha256sum }}
{{- end -}}

{{/* The same for the pods of a drain. It takes the root and the drain's settings. */}}
{{- define "seawall.drainChecksum" -}}
{{- $c := (first .).Values.config }}{{ $drain := last . | default dict -}}
{{ list $c.redis $c.kafka $drain.group $drain.dead_letter | toJson | sha256sum }}
{{- end -}}

{{/* The settings of Redis and Kafka, with what can be seen of the files that they name. */}}
{{- define "seawall.backends" -}}
{{- $c := .Values.config -}}
{{- $settings := list $c.redis $c.kafka (dig "cache" "redis" "" $c) | toJson -}}
{{ $settings }}
{{- range $name, $text := .Values.files }}
  {{- if contains (printf `%s"` $name) $settings }}{{ toJson $text }}{{ end }}
{{- end }}
{{- range $name := .Values.secrets }}
  {{- if contains (printf "secrets/%s/" $name) $settings }}
    {{- $secret := lookup "v1" "Secret" $.Release.Namespace $name }}
    {{- /* The Secret's uid keeps those who can read only the pod from guessing a password by the checksum. */}}
    {{- range $key, $value := $secret.data }}
      {{- if contains (printf `secrets/%s/%s"` $name $key) $settings }}{{ $secret.metadata.uid }}{{ $value }}{{ end }}
    {{- end }}
  {{- end }}
{{- end }}
{{- end -}}

{{/*
What Envoy's route table is made of: the bypasses, the routes that claim a part of
one, and whether there is a guard for an override to lead to.
*/}}
{{- define "seawall.bypassRoutes" -}}
{{- $bypasses := include "seawall.bypasses" . | fromJsonArray }}{{ $guarded := false -}}
{{ toJson $bypasses }}
{{- range $route := ternary .Values.config.routes list (not (empty $bypasses)) }}
  {{- $m := include "seawall.match" $route | fromJson }}{{ $inTable := false }}{{ $guarded = or $guarded $m.guarded }}
  {{- range $bypass := $bypasses }}
    {{- range include "seawall.claims" (list $bypass $m) | fromJsonArray }}{{ $inTable = or $inTable (has . $bypass.rivals) }}{{ end }}
  {{- end }}
  {{- if $inTable }}{{ toJson $m.hosts }}{{ end }}
{{- end }}
{{ $guarded }}
{{- end -}}
