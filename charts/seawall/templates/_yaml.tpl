{{/*
Flux and Argo CD refuse a key that is given twice, and the API server a label that is not
text. So what comes from the values is merged and quoted here.
*/}}

{{/* Gives a scalar as text. Helm reads every number as a float, which would print as 1e+06. */}}
{{- define "seawall.text" -}}
{{ if kindIs "string" . }}{{ . }}{{ else }}{{ toJson . }}{{ end }}
{{- end -}}

{{/* Takes mappings of labels or annotations, and gives them as one. The last value of a key wins. */}}
{{- define "seawall.strings" -}}
{{- $all := dict }}{{ $lines := list -}}
{{- range . }}{{ range $key, $value := . }}{{ if not (kindIs "invalid" $value) }}{{ $_ := set $all $key $value }}{{ end }}{{ end }}{{ end -}}
{{- range $key, $value := $all }}{{ $lines = printf "%q: %q" $key (include "seawall.text" $value) | append $lines }}{{ end -}}
{{ join "\n" $lines | default "{}" }}
{{- end -}}

{{/*
Gives settings as the text of a YAML file, to stand after a key of a ConfigMap. YAML has more
line breaks than nindent knows, and toYaml gives nothing for a character that it cannot read.
*/}}
{{- define "seawall.file" -}}
{{- if regexMatch `[\x{7f}-\x{9f}\x{fffe}\x{ffff}]` (toJson .) }}{{ fail "config: some text has a control character, which Helm cannot write" }}{{ end -}}
{{- $text := toYaml . -}}
{{ if regexMatch `[\x{2028}\x{2029}]` $text }}{{ print $text "\n" | quote }}{{ else }}|{{ nindent 4 $text }}{{ end }}
{{- end -}}
