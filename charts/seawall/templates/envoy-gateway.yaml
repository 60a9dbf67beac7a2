{{- if eq .Values.mode "envoy-gateway" -}}
{{- $eg := .Values.envoyGateway }}{{ $needs := include "seawall.needs" . | fromYaml }}{{ $name := include "seawall.name" . -}}
{{- $metadata := include "seawall.metadata" (list . $name) -}}
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: EnvoyExtensionPolicy
{{ $metadata }}
spec:
  targetRefs:
    {{- range $eg.listeners }}
    - {group: gateway.networking.k8s.io, kind: Gateway, name: {{ quote $eg.gateway }}, sectionName: {{ quote .name }}}
    {{- end }}
  extProc:
    - backendRefs: [{name: {{ $name }}, port: 9002}]
      backendSettings:
        circuitBreaker:
          maxConnections: {{ int $needs.streams }}
          maxPendingRequests: {{ int $needs.streams }}
          maxParallelRequests: {{ int $needs.streams }}
      failOpen: {{ $needs.failOpen }}
      statusOnError: 503
      messageTimeout: {{ $needs.seconds }}s
      processingMode:
        allowModeOverride: true
        request: {attributes: [source.address]}
      metadata:
        writableNamespaces: [seawall]
        accessibleNamespaces: [envoy.filters.http.ext_authz]
---
# The Gateway must name this in infrastructure.parametersRef, or have its settings in its own.
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: EnvoyProxy
{{ $metadata }}
spec:
  # By default ext_proc comes before authorization, which a hit would then skip.
  filterOrder:
    {{- range list "wasm" "dynamic_modules" "geoip" "rbac" "local_ratelimit" "ratelimit" }}
    - {name: envoy.filters.http.{{ . }}, before: envoy.filters.http.ext_proc}
    {{- end }}
  {{- if eq .Values.grpc.tls "mutual" }}
  backendTLS:
    clientCertificateRef: {kind: Secret, name: {{ include "seawall.clientSecret" . | quote }}, namespace: {{ quote .Release.Namespace }}}
  {{- end }}
{{- if ne .Values.grpc.tls "none" }}
---
apiVersion: gateway.networking.k8s.io/v1
kind: BackendTLSPolicy
{{ $metadata }}
spec:
  targetRefs: [{group: "", kind: Service, name: {{ $name }}, sectionName: grpc}]
  validation:
    hostname: {{ include "seawall.host" . }}
    caCertificateRefs: [{group: "", kind: Secret, name: {{ include "seawall.clientSecret" . | quote }}}]
{{- end }}
---
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: EnvoyPatchPolicy
{{ $metadata }}
spec:
  targetRef: {group: gateway.networking.k8s.io, kind: Gateway, name: {{ quote $eg.gateway }}}
  type: JSONPatch
  jsonPatches:
    {{- $manager := "..filters[?(@.name == 'envoy.filters.network.http_connection_manager')].typed_config" }}
    {{- /* A port has one xDS listener, named after its first. Plain HTTP listeners share that one's routes too. */}}
    {{- $ports := list }}{{ $routes := list }}
    {{- range $eg.listeners }}
    {{- $first := dig "sharesPort" "first" .name . }}
    {{- $ports = append $ports $first }}
    {{- $routes = ternary .name $first (eq (dig "sharesPort" "protocol" "" .) "HTTPS") | append $routes }}
    {{- end }}
    {{- range uniq $routes }}
    {{- $resource := printf "%s/%s/%s" $.Release.Namespace $eg.gateway . }}
    {{- range include "seawall.responseHeaders" $ | fromYamlArray }}
    - type: type.googleapis.com/envoy.config.route.v3.RouteConfiguration
      name: {{ $resource }}
      operation: {op: add, path: /response_headers_to_add/-, value: {{ toJson . }}}
    {{- end }}
    {{- end }}
    {{- range uniq $ports }}
    {{- $resource := printf "%s/%s/%s" $.Release.Namespace $eg.gateway . }}
    - type: type.googleapis.com/envoy.config.listener.v3.Listener
      name: {{ $resource }}
      operation:
        op: add
        jsonPath: {{ quote $manager }}
        path: early_header_mutation_extensions/-
        value:
          {{- include "seawall.earlyMutation" $ | nindent 10 }}
    {{- if $.Values.gatewayReplies }}
    {{- range include "seawall.replies" $ | fromJsonArray }}
    - type: type.googleapis.com/envoy.config.listener.v3.Listener
      name: {{ $resource }}
      operation: {op: add, jsonPath: {{ quote $manager }}, path: local_reply_config/mappers/-, value: {{ toRawJson . }}}
    {{- end }}
    {{- end }}
    {{- if $needs.buffers }}
    # A buffered write must fit these, which are 32 KiB and 64 KiB.
    - type: type.googleapis.com/envoy.config.listener.v3.Listener
      name: {{ $resource }}
      operation: {op: add, path: /per_connection_buffer_limit_bytes, value: 1048576}
    - type: type.googleapis.com/envoy.config.listener.v3.Listener
      name: {{ $resource }}
      operation: {op: add, jsonPath: {{ quote $manager }}, path: http2_protocol_options/initial_stream_window_size, value: 1048576}
    {{- end }}
    {{- end }}
{{- end }}
