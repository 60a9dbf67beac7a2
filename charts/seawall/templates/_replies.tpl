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
{{ (.Files.Get "files/replies.yaml" | replace "['https://app.example']" $list | fromYaml).mappers | toJson }}
{{- end -}}
