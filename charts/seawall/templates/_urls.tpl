{{/* The configuration goes into a ConfigMap, which more people may read than a Secret. */}}

{{/*
Takes the name of a setting and its URL, and gives some text if that holds a secret. It does not
parse the URL, since a password with a /, a ? or a # in it would then pass for a path.
*/}}
{{- define "seawall.urlHasSecret" -}}
{{- $setting := first . }}{{ $url := last . | trim -}}
{{- $rest := regexReplaceAll `^[\w+.-]+://` $url "" -}}
{{- if regexMatch `redis\.url$` $setting -}}
  {{- /* A user's name may stand alone. Other clients take a password from the query, and Seawall takes no query. */ -}}
  {{- if regexMatch `(?is)(:|%3a).*(@|%40)|[?#,;]` $rest }}yes{{ end -}}
{{- else -}}
  {{- /* A name alone is often a token. An @ may stand in a path, after what is plainly a host. */ -}}
  {{- $host := ternary `[\w.-]+` `[\w-]+(\.[\w-]*)+` (regexMatch `\.(preload\[\d+\]|preload|login_url)$` $setting) -}}
  {{- if and (contains "@" $rest) (not (regexMatch (printf `^(%s|\[[[:xdigit:]:.]+\])(:\d+)?[/?#]` $host) $rest)) }}yes{{ end -}}
  {{- $names := `([\w.-]*[-_.])?(pass(word|wd)?|pwd|secret|sig(nature)?|credentials?|auth(orization)?|(api|access|secret|subscription)[-_]?key)|((access|api|auth|bearer|id|private|refresh|x-amz-security)[-_]?)?token` -}}
  {{- if regexMatch (printf `(?i)[?&;#](%s)=[^&]` $names) $rest }}yes{{ end -}}
{{- end -}}
{{- end -}}

{{/* Takes the name of a setting and its value. Ends the render if a secret lies anywhere in that, and does not repeat the secret. */}}
{{- define "seawall.checkSecrets" -}}
{{- $setting := first . }}{{ $value := last . -}}
{{- if kindIs "map" $value -}}
  {{- range $key, $inner := $value }}{{ include "seawall.checkSecrets" (list (print $setting "." $key) $inner) }}{{ end -}}
{{- else if kindIs "slice" $value -}}
  {{- range $i, $inner := $value }}{{ include "seawall.checkSecrets" (list (printf "%s[%d]" $setting $i) $inner) }}{{ end -}}
{{- else if $value -}}
  {{- $text := toString $value -}}
  {{- $isURL := or (regexMatch `[._](urls?|prometheus|replay|preload|brokers|addresses)(\[\d+\])?$` $setting) (regexMatch `^[\w+.-]+://\S*$` $text) -}}
  {{- $isSecret := and (regexMatch `[._](password|secret|token)$` $setting) (not (contains ".tiers." $setting)) -}}
  {{- if or $isSecret (and $isURL (include "seawall.urlHasSecret" (list $setting $text))) -}}
    {{- fail (printf "%s would put a token or a password in a ConfigMap: list a Secret in secrets, and name it in password_file or token_file. Write an @ of a path as %%40" $setting) -}}
  {{- end -}}
{{- end -}}
{{- end -}}
