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

{{/*
The settings of a gateway's filter. It takes a mapping of root, cluster, failOpen and, if
the filter serves only some hosts, their regular expression as hosts.
*/}}
{{- define "seawall.extProc" -}}
{{- $skipped := include "seawall.skipped" .root | fromYamlArray -}}
{{- with .hosts }}{{ $skipped = prepend $skipped (dict "not_matcher" (include "seawall.matches" (list ":authority" .) | fromJson)) }}{{ end -}}
typed_config:
  {{- /* Envoy skips a filter that is wrapped without a matcher. */}}
  {{- if not $skipped }}
  {{- include "seawall.processor" . | nindent 2 }}
  {{- else }}
  "@type": type.googleapis.com/envoy.extensions.common.matching.v3.ExtensionWithMatcher
  extension_config:
    name: envoy.filters.http.ext_proc
    typed_config:
      {{- include "seawall.processor" . | nindent 6 }}
  # The filter is scoped here, since a gateway names and merges virtual hosts and routes as it likes.
  xds_matcher:
    matcher_list:
      matchers:
        {{- range $skipped }}
        - predicate:
            {{- toYaml . | nindent 12 }}
          on_match:
            action:
              name: skip
              typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.common.matcher.action.v3.SkipFilter}
        {{- end }}
  {{- end }}
{{- end -}}

{{/* The settings of ext_proc itself. It takes the same. */}}
{{- define "seawall.processor" -}}
{{- $needs := include "seawall.needs" .root | fromYaml -}}
"@type": type.googleapis.com/envoy.extensions.filters.http.ext_proc.v3.ExternalProcessor
grpc_service:
  envoy_grpc:
    cluster_name: {{ .cluster }}
    authority: {{ include "seawall.host" .root }}
failure_mode_allow: {{ .failOpen }}
status_on_error: {code: ServiceUnavailable}
message_timeout: {{ $needs.timeout }}
allow_mode_override: true
processing_mode: {request_header_mode: SEND, response_header_mode: SKIP}
request_attributes: [source.address]
mutation_rules: {allow_expression: {regex: x-envoy-external-address}}
metadata_options:
  receiving_namespaces: {untyped: [seawall]}
  forwarding_namespaces: {untyped: [envoy.filters.http.ext_authz]}
{{- end -}}
