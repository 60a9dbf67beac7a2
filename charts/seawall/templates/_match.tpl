{{/*
Which requests skip the sidecar. `extproc envoy-config` works out the same, and a
test holds the two together.
*/}}

{{/*
A pattern as the literal segments that lead it, whether it has a wildcard, and
its regular expressions: in its own case, in any, and with the aliases that a
guard takes, such as /buy.json and /index.php/buy.
*/}}
{{- define "seawall.pattern" -}}
{{- $lead := "" }}{{ $leading := true }}{{ $exact := "" }}{{ $folded := "" }}{{ $aliased := "" -}}
{{- range splitList "/" . | compact -}}
  {{- $before := $folded -}}
  {{- if regexMatch `^(\*\*?|\{.*\})$` . -}}
    {{- $regex := ternary `(/[^/?]+)*` `/[^/?]+` (eq . "**") -}}
    {{- $leading = false }}{{ $exact = print $exact $regex }}{{ $folded = print $folded $regex -}}
  {{- else -}}
    {{- $parts := list -}}
    {{- range splitList "*" . }}{{ $parts = (urlParse (print "/" .)).path | trimPrefix "/" | append $parts }}{{ end -}}
    {{- $leading = and $leading (eq (len $parts) 1) -}}
    {{- if $leading }}{{ $lead = print $lead "/" (first $parts) }}{{ end -}}
    {{- $quoted := list }}{{ range $parts }}{{ $quoted = append $quoted (regexQuoteMeta .) }}{{ end -}}
    {{- $regex := print "/" (join `[^/?]*` $quoted) -}}
    {{- $exact = print $exact $regex }}{{ $folded = print $folded ($regex | upper | lower) -}}
  {{- end -}}
  {{- $aliased = print $aliased `(/index\.php)?` (trimPrefix $before $folded) -}}
{{- end -}}
{{- $end := `/?(\?.*)?` -}}
{{ dict "lead" $lead "wild" (not $leading) "exact" (print $exact $end) "anyCase" (print "(?i)" $folded $end) "aliased" (print "(?i)" $aliased `(\.[^/?.]*)?` $end) | toJson }}
{{- end -}}

{{/* A route's match in one form: lists in one case, and patterns for both its paths and its prefixes. */}}
{{- define "seawall.match" -}}
{{- $m := .match | default dict }}{{ $hosts := list }}{{ $methods := list }}{{ $query := list }}{{ $texts := list }}{{ $paths := list -}}
{{- range include "seawall.list" $m.host | fromJsonArray }}{{ $hosts = regexReplaceAll `\.*(:\d*)?$` (trim . | lower) "" | append $hosts }}{{ end -}}
{{- range include "seawall.list" $m.methods | fromJsonArray }}{{ $methods = append $methods (trim . | upper) }}{{ end -}}
{{- if has "GET" $methods }}{{ $methods = append $methods "HEAD" | uniq }}{{ end -}}
{{- range include "seawall.list" $m.query | fromJsonArray }}{{ $query = regexReplaceAll `[^A-Za-z0-9]` (trim . | trimSuffix "[]") "." | append $query }}{{ end -}}
{{- range include "seawall.list" $m.path | fromJsonArray }}{{ $texts = append $texts (trim .) }}{{ end -}}
{{- range include "seawall.list" $m.prefix | fromJsonArray }}{{ $texts = append $texts (print (trim .) "/**") }}{{ end -}}
{{- range $texts | default (list "/**") }}{{ $paths = include "seawall.pattern" . | fromJson | append $paths }}{{ end -}}
{{- $guarded := or .room .entrance .limits (hasKey . "buffer") | empty | not -}}
{{ dict "hosts" $hosts "methods" $methods "query" $query "paths" $paths "guarded" $guarded | toJson }}
{{- end -}}

{{/* A regular expression for the authorities that a list of hosts covers. */}}
{{- define "seawall.hosts" -}}
{{ include "seawall.anyOf" . | replace `\*` `[\w.-]+` }}\.*(:\d*)?
{{- end -}}

{{/* Gives some text if a host of the first list is covered by one of the second. */}}
{{- define "seawall.sharesHost" -}}
{{- $covered := printf "^%s$" (include "seawall.hosts" (last .)) -}}
{{- range first . }}{{ if regexMatch $covered (replace "*" "x" .) }}yes{{ end }}{{ end -}}
{{- end -}}

{{/*
The parts of a match, the second item, that may claim some of a bypass with one
path, the first. A claim that turns out to overlap nothing does no harm. One that is
not direct can be reached only by an override of the host or the method.
*/}}
{{- define "seawall.claims" -}}
{{- $bypass := first . }}{{ $m := last . }}{{ $claims := list -}}
{{- /*
Unless the bypass names its hosts, a guard also claims those that no route names.
A template cannot turn a name into Punycode, so one that needs it claims all.
*/ -}}
{{- $hosts := ternary $m.hosts list (and (not (empty $bypass.hosts)) (not (regexMatch `[^ -~]` (join "" $m.hosts)))) -}}
{{- $sharesHost := or (not $hosts) (include "seawall.sharesHost" (list $hosts $bypass.hosts)) (include "seawall.sharesHost" (list $bypass.hosts $hosts)) -}}
{{- /* A form's POST may stand for another method. */ -}}
{{- $methods := $m.methods -}}
{{- if and (not $bypass.methods) (or (has "PUT" $methods) (has "PATCH" $methods) (has "DELETE" $methods)) }}{{ $methods = append $methods "POST" }}{{ end -}}
{{- $sharesMethod := or (not $methods) (not $bypass.methods) -}}
{{- range $methods }}{{ $sharesMethod = or $sharesMethod (has . $bypass.methods) }}{{ end -}}
{{- range $m.paths -}}
  {{- $a := print .lead "/" | upper | lower | replace "/index.php/" "/" }}{{ $b := print $bypass.path.lead "/" | lower | replace "/index.php/" "/" -}}
  {{- if or (hasPrefix $a $b) (hasPrefix $b $a) -}}
    {{- $claim := dict "path" (ternary .aliased .anyCase $m.guarded) "hosts" $hosts "methods" $methods "query" $m.query -}}
    {{- $claims = set $claim "direct" (and $sharesHost $sharesMethod | empty | not) | append $claims -}}
  {{- end -}}
{{- end -}}
{{ toJson $claims }}
{{- end -}}

{{/*
Each path of each bypass, with the claims on it: those of the earlier routes, and
those of the routes with a query anywhere in the file. It is patterned if it comes
from a path, and not a prefix, or has a wildcard host.
*/}}
{{- define "seawall.bypasses" -}}
{{- $all := list }}{{ $claimants := list (include "seawall.match" (dict "match" (dict "prefix" "/.seawall")) | fromJson) -}}
{{- range .Values.config.routes -}}
  {{- if (.match).query }}{{ $claimants = include "seawall.match" . | fromJson | append $claimants }}{{ end -}}
{{- end -}}
{{- range $route := .Values.config.routes -}}
  {{- $m := include "seawall.match" . | fromJson -}}
  {{- if .bypass -}}
    {{- range $m.paths -}}
      {{- $bypass := dict "path" . "hosts" $m.hosts "methods" $m.methods }}{{ $claims := list -}}
      {{- range $claimants }}{{ $claims = include "seawall.claims" (list $bypass .) | fromJsonArray | concat $claims }}{{ end -}}
      {{- $direct := list }}{{ range $claims }}{{ if .direct }}{{ $direct = append $direct . }}{{ end }}{{ end -}}
      {{- $_ := set $bypass "claims" $direct -}}
      {{- $_ = set $bypass "rivals" $claims -}}
      {{- $_ = set $bypass "patterned" (or (not (empty ($route.match).path)) (contains "*" (join "" $m.hosts))) -}}
      {{- $all = append $all $bypass -}}
    {{- end -}}
  {{- else if not $m.query -}}
    {{- $claimants = append $claimants $m -}}
  {{- end -}}
{{- end -}}
{{ toJson $all }}
{{- end -}}

{{/* A regular expression for any of a list of words, in any case. */}}
{{- define "seawall.anyOf" -}}
{{- $quoted := list }}{{ range . }}{{ $quoted = append $quoted (regexQuoteMeta .) }}{{ end -}}
(?i:{{ join "|" $quoted }})
{{- end -}}

{{/* A regular expression for istio.hosts. Envoy takes whatever follows a colon for a port. */}}
{{- define "seawall.istioHosts" -}}
{{ include "seawall.anyOf" .Values.istio.hosts | replace `\*` ".*" }}\.*(:.*)?
{{- end -}}

{{/* A predicate that a header, the first item, matches a regular expression, the second. */}}
{{- define "seawall.matches" -}}
{{- $input := dict "@type" "type.googleapis.com/envoy.type.matcher.v3.HttpRequestHeaderMatchInput" "header_name" (first .) -}}
{{- $match := dict "safe_regex" (dict "google_re2" dict "regex" (last .)) -}}
{{ dict "single_predicate" (dict "input" (dict "name" "header" "typed_config" $input) "value_match" $match) | toJson }}
{{- end -}}

{{/* A list of the predicates that a request has some hosts, methods and query, where those are given. */}}
{{- define "seawall.conditions" -}}
{{- with .hosts }}
- {{ include "seawall.matches" (list ":authority" (include "seawall.hosts" .)) }}
{{- end }}
{{- with .methods }}
- {{ include "seawall.matches" (list ":method" (include "seawall.anyOf" .)) }}
{{- end }}
{{- /* Envoy cannot unescape a parameter's name, so any name with an escape may be the one. */}}
{{- with .query }}
- {{ include "seawall.matches" (list ":path" (print `(?i)[^?]*\?(.*[&;?])?[^&;=]*(%|[^ -~]|` (join "|" .) `).*`)) }}
{{- end }}
{{- end -}}

{{/*
A list of the predicates that no override, such as X-Original-URL, may lead out of a
bypass. A proxy's copy of the request's own URL or host does not, unless a rival
lies within the bypass.
*/}}
{{- define "seawall.withoutOverrides" -}}
{{- $rivalHosts := false }}{{ $methods := not (empty .methods) -}}
{{- range .rivals }}{{ $rivalHosts = or $rivalHosts (not (empty .hosts)) }}{{ $methods = or $methods (not (empty .methods)) }}{{ end -}}
{{- $harmless := dict }}{{ $plain := include "seawall.plainTarget" . -}}
{{- range list "x-original-url" "x-rewrite-url" }}{{ $_ := set $harmless . (ternary (list $.path.exact $plain) (list "^$") (empty $.rivals)) }}{{ end -}}
{{- if .hosts -}}
  {{- $hosts := include "seawall.hosts" (ternary list .hosts $rivalHosts) -}}
  {{- range list "x-forwarded-host" "x-original-host" "x-host" }}{{ $_ := set $harmless . (list $hosts) }}{{ end -}}
  {{- $_ := set $harmless "forwarded" (list (print `([ ;,]*((?i:for|by|proto|proto-version)=[^;,]*|(?i:host)="?` $hosts `"?))*`)) -}}
{{- end -}}
{{- if $methods }}
{{- range list "x-http-method-override" "x-http-method" "x-method-override" }}{{ $_ := set $harmless . (list "^$") }}{{ end }}
- not_matcher: {{ include "seawall.conditions" (dict "query" (list ".method")) | fromYamlArray | first | toJson }}
{{- end }}
{{- range $header, $expressions := $harmless }}
{{- range $expressions }}
- or_matcher:
    predicate:
      - not_matcher: {{ include "seawall.matches" (list $header ".+") }}
      - {{ include "seawall.matches" (list $header .) }}
{{- end }}
{{- if contains "-" $header }}
- not_matcher: {{ include "seawall.matches" (list (replace "-" "_" $header) ".+") }}
{{- end }}
{{- end }}
{{- end -}}

{{/* A regular expression for the targets whose path every origin reads alike. */}}
{{- define "seawall.plainTarget" -}}
(/\.?[\w~:@=,+-][\w.~:@=,+-]*)*/?(\?.*)?
{{- end -}}

{{/* The predicates of the requests that skip the filter, which are bypasses in their plain spelling. */}}
{{- define "seawall.skipped" -}}
{{- range include "seawall.bypasses" . | fromJsonArray }}
- and_matcher:
    predicate:
      - {{ include "seawall.matches" (list ":path" .path.exact) }}
      - {{ include "seawall.matches" (list ":path" (include "seawall.plainTarget" .)) }}
      {{- include "seawall.withoutOverrides" . | indent 6 }}
      {{- include "seawall.conditions" . | indent 6 }}
      {{- range .claims }}
      {{- $path := include "seawall.matches" (list ":path" .path) }}
      {{- with include "seawall.conditions" . }}
      - not_matcher:
          and_matcher:
            predicate:
              - {{ $path }}
              {{- indent 14 . }}
      {{- else }}
      - not_matcher: {{ $path }}
      {{- end }}
      {{- end }}
{{- end }}
{{- end -}}

{{/*
The paths that an AuthorizationPolicy leaves out. It takes exact ones alone, since
Istio's wildcards would also take /callback/..%2fcheckout, and it sees no query.
*/}}
{{- define "seawall.exactBypasses" -}}
{{- $paths := list -}}
{{- range include "seawall.bypasses" . | fromJsonArray -}}
  {{- $path := .path.lead | default "/" }}{{ $exact := not (or .hosts .methods (and .patterned .path.wild)) -}}
  {{- range .claims -}}
    {{- if regexMatch (printf "^%s$" .path) $path -}}
      {{- $exact = false -}}
      {{- if .query }}{{ fail (printf "config.routes: an AuthorizationPolicy sees no query, so the bypass of %s would skip a route with one: give that route other paths, or use mode: istio" $path) }}{{ end -}}
    {{- end -}}
  {{- end -}}
  {{- if $exact -}}
    {{- $paths = append $paths $path -}}
  {{- else if .patterned -}}
    {{- fail (printf "config.routes: an AuthorizationPolicy can bypass only an exact path, without a wildcard, host or method, that no earlier route matches; the bypass under %s needs mode: istio" $path) -}}
  {{- end -}}
{{- end -}}
{{ toJson $paths }}
{{- end -}}
