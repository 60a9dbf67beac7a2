{{/* The parts of the EnvoyPatchPolicies. */}}

{{/*
The xDS resources of the listeners that Seawall serves, as JSON. A port has one xDS listener, named
after its first. Plain HTTP listeners share that one's routes too, so routes holds a list for each.
*/}}
{{- define "seawall.xdsNames" -}}
{{- $prefix := printf "%s/%s/" .Release.Namespace .Values.envoyGateway.gateway }}{{ $ports := list }}{{ $routes := dict -}}
{{- range .Values.envoyGateway.listeners -}}
  {{- $own := print $prefix .name }}{{ $first := print $prefix (dig "sharesPort" "first" .name .) -}}
  {{- $table := ternary $own $first (eq (dig "sharesPort" "protocol" "" .) "HTTPS") -}}
  {{- $ports = append $ports $first }}{{ $_ := set $routes $table (append (dig $table list $routes) $own) -}}
{{- end -}}
{{ dict "ports" (uniq $ports) "routes" $routes | toJson }}
{{- end -}}

{{/* The start of a policy, up to its patches. It takes the root, the end of its name and any priority. */}}
{{- define "seawall.patchPolicy" -}}
{{- $root := first . -}}
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: EnvoyPatchPolicy
{{ include "seawall.metadata" (list $root (print (include "seawall.name" $root) (index . 1))) }}
spec:
  targetRef: {group: gateway.networking.k8s.io, kind: Gateway, name: {{ quote $root.Values.envoyGateway.gateway }}}
  type: JSONPatch
  {{- range slice . 2 }}
  priority: {{ . }}
  {{- end }}
  jsonPatches:
{{- end -}}

{{/* These two take the name of a resource, and begin a patch of it. */}}
{{- define "seawall.patchListener" -}}
- type: type.googleapis.com/envoy.config.listener.v3.Listener
  name: {{ quote . }}
{{- end -}}

{{- define "seawall.patchRoutes" -}}
- type: type.googleapis.com/envoy.config.route.v3.RouteConfiguration
  name: {{ quote . }}
{{- end -}}

{{/* What Envoy Gateway calls the first cluster and filter of our EnvoyExtensionPolicy, without the last 0. */}}
{{- define "seawall.extProcName" -}}
envoyextensionpolicy/{{ .Release.Namespace }}/{{ include "seawall.name" . }}/extproc/
{{- end -}}

{{/* Takes the root and the name of an xDS listener, and adds the filter, which runs only where a route asks for it. */}}
{{- define "seawall.listenerPatches" -}}
{{- $root := first . }}{{ $patch := include "seawall.patchListener" (last .) -}}
{{- $manager := "..filters[?(@.name == 'envoy.filters.network.http_connection_manager')].typed_config" -}}
{{- $needs := include "seawall.needs" $root | fromYaml -}}
# Just before the router, and so after authentication and authorization: a hit skips all later filters.
{{ $patch }}
  operation:
    op: add
    jsonPath: "..http_filters[?(@.name == 'envoy.filters.http.router')]"
    value:
      name: {{ include "seawall.farName" $root }}
      disabled: true
      {{- include "seawall.extProc" (dict "root" $root "cluster" (print (include "seawall.extProcName" $root) 0) "failOpen" $needs.failOpen) | nindent 6 }}
{{ $patch }}
  operation:
    op: add
    jsonPath: {{ quote $manager }}
    path: early_header_mutation_extensions/-
    value:
      {{- include "seawall.earlyMutation" $root | nindent 6 }}
{{- if $root.Values.gatewayReplies }}
{{- range include "seawall.replies" $root | fromJsonArray }}
{{ $patch }}
  operation: {op: add, jsonPath: {{ quote $manager }}, path: local_reply_config/mappers/-, value: {{ toRawJson . }}}
{{- end }}
{{- end }}
{{- end -}}

{{/*
Takes the root, and whether a request goes on if the sidecar cannot be reached. It runs the filter
on the routes that forward. A redirect, or the 500 of a broken policy, must not give way to a hit.
*/}}
{{- define "seawall.routePatches" -}}
{{- $root := first . -}}
{{- range $table, $listeners := (include "seawall.xdsNames" $root | fromJson).routes }}
{{- $patch := include "seawall.patchRoutes" $table }}{{ $hosts := list "@.name == 'seawall'" }}
{{- /* A virtual host's name begins with its listener's. */}}
{{- range $listeners }}{{ $hosts = printf "@.name =~ '^%s/'" (replace "." "[.]" .) | append $hosts }}{{ end }}
# A jsonPath that matches nothing is an error, so this host stands in while it is applied.
{{ $patch }}
  operation: {op: add, path: /virtual_hosts/-, value: {name: seawall, domains: [seawall.invalid], routes: [{match: {prefix: /}, route: {cluster: none}}]}}
{{ $patch }}
  operation:
    op: add
    jsonPath: {{ printf "$.virtual_hosts[?(%s)].routes[?(@.route exists true || @.match.path_separated_prefix == '/.seawall')]" (join " || " $hosts) | quote }}
    path: typed_per_filter_config/{{ include "seawall.farName" $root }}
    value:
      "@type": type.googleapis.com/envoy.extensions.filters.http.ext_proc.v3.ExtProcPerRoute
      overrides: {failure_mode_allow: {{ last $ }}}
{{- if (include "seawall.needs" $root | fromYaml).buffers }}
# A buffered write must fit. This only ever raises the listener's limit, which is 32 KiB by default.
{{ $patch }}
  operation: {op: add, jsonPath: {{ printf "$.virtual_hosts[?(%s)]" (join " || " $hosts) | quote }}, path: request_body_buffer_limit, value: 1048576}
{{- end }}
{{ $patch }}
  operation: {op: remove, jsonPath: "$.virtual_hosts[?(@.name == 'seawall')]"}
{{- end }}
{{- end -}}
