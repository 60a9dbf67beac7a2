{{/*
The mappers by which a gateway answers for a sidecar that is down. files/replies.yaml has
those that `extproc envoy-config --pieces` prints for one web origin, and this puts in ours.
*/}}
{{- define "seawall.replies" -}}
{{- $origins := list -}}
{{- range include "seawall.list" (dig "cors" "origins" list .Values.config) | fromJsonArray -}}
  {{- /* As a browser spells it, and as the sidecar reads it. */ -}}
  {{- $origin := regexReplaceAll `^(http://.*):80$|^(https://.*):443$` (toString . | lower | trimSuffix "/") "${1}${2}" -}}
  {{- if not (regexMatch `['"%\\]` $origin) }}{{ $origins = append $origins (squote $origin) }}{{ end -}}
{{- end -}}
{{- $list := printf "[%s]" (uniq $origins | sortAlpha | join ", ") -}}
{{- $text := .Files.Get "files/replies.yaml" | replace "['https://app.example']" $list -}}
{{- /* Envoy Gateway takes away the cluster of a Service that has no pod, and then too no request was sent. */ -}}
{{- if eq .Values.mode "envoy-gateway" -}}
  {{- $noHost := "response.code_details.contains('no_healthy_upstream')" -}}
  {{- $text = replace $noHost (printf "(%s || response.code_details.contains('Cluster_not_available'))" $noHost) $text -}}
{{- end -}}
{{ ($text | fromYaml).mappers | toJson }}
{{- end -}}
