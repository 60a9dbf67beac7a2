{{- if eq .Values.mode "envoy-gateway" -}}
{{- $needs := include "seawall.needs" . | fromYaml }}{{ $names := include "seawall.xdsNames" . | fromJson -}}
{{- $extProc := include "seawall.extProcName" . }}{{ $mutual := eq .Values.grpc.tls "mutual" -}}
{{ include "seawall.patchPolicy" (list . "" 1000) }}
    {{- if $mutual }}
    - type: type.googleapis.com/envoy.config.cluster.v3.Cluster
      name: {{ $extProc }}0
      operation:
        op: add
        jsonPath: ..common_tls_context
        path: tls_certificate_sds_secret_configs
        value: [{name: {{ .Release.Namespace }}/{{ include "seawall.clientSecret" . }}, sds_config: {ads: {}, resource_api_version: V3}}]
    {{- end }}
    {{- range $names.ports }}
    {{- include "seawall.listenerPatches" (list $ .) | nindent 4 }}
    {{- end }}
    {{- include "seawall.routePatches" (list . true) | trim | nindent 4 }}
    {{- range $table, $_ := $names.routes }}
    {{- range include "seawall.responseHeaders" $ | fromYamlArray }}
    {{- include "seawall.patchRoutes" $table | nindent 4 }}
      operation: {op: add, path: /response_headers_to_add/-, value: {{ toJson . }}}
    {{- end }}
    {{- end }}
---
# Envoy Gateway makes these listeners only while HTTP/3 is on. Until then, this policy's status says that they are not found.
{{ include "seawall.patchPolicy" (list . "-http3" 1000) }}
    {{- range $names.ports }}
    {{- include "seawall.listenerPatches" (list $ (print . "-quic")) | nindent 4 }}
    {{- end }}
---
# The policy above lets requests pass a sidecar that cannot be reached, and this one overrules it once it comes later.
# The Job gives it that priority when a pod is ready. The chart names none, so no later apply takes it away.
{{ include "seawall.patchPolicy" (list . "-started") }}
    {{- include "seawall.routePatches" (list . $needs.failOpen) | trim | nindent 4 }}
---
# Other policies may count filters, hosts and routes by position. This one comes first, and takes out those of our HTTPRoute.
{{ include "seawall.patchPolicy" (list . "-tidy" -1000) }}
    {{- range $port := $names.ports }}
    {{- range ternary 2 1 $mutual | until }}
    {{- include "seawall.patchListener" $port | nindent 4 }}
      operation: {op: remove, jsonPath: "..http_filters[?(@.name == 'envoy.filters.http.ext_proc/{{ $extProc }}{{ . }}')]"}
    {{- end }}
    {{- end }}
    {{- range $table, $_ := $names.routes }}
    {{- include "seawall.patchRoutes" $table | nindent 4 }}
      operation: {op: remove, jsonPath: "$.virtual_hosts[*].routes[?(@.name =~ '^httproute/{{ $.Release.Namespace }}/{{ include "seawall.name" $ }}-cluster/')]"}
    # The next path then matches at least this host.
    {{- include "seawall.patchRoutes" $table | nindent 4 }}
      operation: {op: add, path: /virtual_hosts/-, value: {name: seawall, domains: [seawall.invalid]}}
    {{- include "seawall.patchRoutes" $table | nindent 4 }}
      operation: {op: remove, jsonPath: "$.virtual_hosts[?(@.routes exists false)]"}
    {{- end }}
{{- end }}
