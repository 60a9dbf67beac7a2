{{/*
What an Envoy needs for the configuration. `extproc envoy-config` works out the
same, and a test holds the two together.
*/}}

{{- define "seawall.milliseconds" -}}
{{- $zero := toDate "2006" "2000" -}}
{{ sub (mustDateModify (toString . | lower | nospace) $zero).UnixMilli $zero.UnixMilli }}
{{- end -}}

{{/* Gives a list, as JSON, for a setting that may be one value. */}}
{{- define "seawall.list" -}}
{{ ternary . (compact (list .)) (kindIs "slice" .) | toJson }}
{{- end -}}

{{- define "seawall.needs" -}}
{{- $c := .Values.config -}}
{{- $holds := dict -}}
{{- $streams := add 100000 (dig "cache" "max_waiters" 10000 $c) -}}
{{- range $name, $w := $c.workloads -}}
  {{- if $w.ready -}}
    {{- $_ := set $holds $name (include "seawall.milliseconds" (dig "hold" "30s" $w) | int64) -}}
    {{- if get $holds $name }}{{ $streams = add $streams ($w.max_held | default 1000) }}{{ end -}}
  {{- end -}}
{{- end -}}
{{- $longest := 0 }}{{ $closed := false }}{{ $buffers := false }}{{ $extProc := false -}}
{{- range $c.routes -}}
  {{- $wait := get $holds (.workload | default "" | toString) | default 0 -}}
  {{- if hasKey . "cache" -}}
    {{- $fill := include "seawall.milliseconds" (dig "cache" "fill_timeout" "0s" .) | int64 -}}
    {{- $given := include "seawall.milliseconds" (dig "cache" "max_wait" "0s" .) | int64 -}}
    {{- $wait = add $wait ($given | default (min 120000 (max 15000 (mul 3 $fill)))) -}}
  {{- end -}}
  {{- if .buffer -}}
    {{- /* A client may ask for a wait of up to 20 seconds on any buffered route. */ -}}
    {{- $asked := max 20000 (include "seawall.milliseconds" (dig "buffer" "wait" "0s" .)) -}}
    {{- $wait = max $wait $asked (include "seawall.milliseconds" (dig "kafka" "timeout" "5s" $c)) }}{{ $buffers = true -}}
  {{- end -}}
  {{- $longest = max $longest $wait -}}
  {{- $closed = or $closed (not (empty .room)) (hasKey . "entrance") $buffers -}}
  {{- /* ends_session is a room's name or a truth value, and a template takes even "false" for true. */ -}}
  {{- $keepsSession := has (dig "ends_session" false . | toString | trim | lower) (list "false" "no" "off") -}}
  {{- $extProc = or $extProc (hasKey . "cache") (not $keepsSession) (hasKey . "reports_stock") $buffers -}}
{{- end -}}
timeout: {{ divf (add $longest 5000) 1000 }}s
seconds: {{ div (add $longest 5999) 1000 }}
failOpen: {{ not $closed }}
streams: {{ $streams }}
holds: {{ not (empty (compact (values $holds))) }}
buffers: {{ $buffers }}
extProc: {{ $extProc }}
{{- end -}}

{{- define "seawall.responseHeaders" -}}
{{- range list "ratelimit" "ratelimit-policy" "cache-status" "cache-control" }}
- header: {key: {{ . }}, value: "%DYNAMIC_METADATA(seawall:{{ . }})%"}
{{- end }}
{{- /* These keep a private response out of a CDN, whatever the origin says. */}}
- header: {key: cdn-cache-control, value: "%DYNAMIC_METADATA(seawall:cdn-cache-control)%"}
  append_action: OVERWRITE_IF_EXISTS_OR_ADD
{{- range list "cloudflare-cdn-cache-control" "netlify-cdn-cache-control" "vercel-cdn-cache-control" "akamai-cache-control" "edge-control" "surrogate-control" }}
- header: {key: {{ . }}, value: "%DYNAMIC_METADATA(seawall:cdn-cache-control)%"}
  append_action: OVERWRITE_IF_EXISTS
{{- end }}
- header: {key: x-accel-expires, value: "%DYNAMIC_METADATA(seawall:x-accel-expires)%"}
  append_action: OVERWRITE_IF_EXISTS
{{- end -}}

{{/* Drops the headers that only Seawall may set, even from a request that skips it. */}}
{{- define "seawall.earlyMutation" -}}
name: envoy.http.early_header_mutation.header_mutation
typed_config:
  "@type": type.googleapis.com/envoy.extensions.http.early_header_mutation.header_mutation.v3.HeaderMutation
  mutations:
    - remove_on_match: {key_matcher: {safe_regex: {regex: "seawall[-_.](visitor|room|held|receipt|time|remaining)"}}}
    {{- if not .Values.trustedHops }}
    {{- /* Envoy overwrites this header unless it trusts the proxy that ended TLS. */}}
    - append: {header: {key: seawall-forwarded-proto, value: "%REQ(x-forwarded-proto)%"}, append_action: OVERWRITE_IF_EXISTS_OR_ADD}
    {{- end }}
{{- end -}}
