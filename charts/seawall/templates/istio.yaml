{{- if hasPrefix "istio" .Values.mode -}}
{{- $istio := .Values.istio }}{{ $needs := include "seawall.needs" . | fromYaml -}}
{{- $metadata := include "seawall.metadata" (list . (include "seawall.farName" .) $istio.namespace) -}}
apiVersion: networking.istio.io/v1
kind: DestinationRule
{{ $metadata }}
spec:
  host: {{ include "seawall.host" . }}
  workloadSelector: {matchLabels: {{ toJson $istio.selector }}}
  trafficPolicy:
    connectionPool:
      http: {http2MaxRequests: {{ int $needs.streams }}, http1MaxPendingRequests: {{ int $needs.streams }}}
    tls:
      {{- if eq .Values.grpc.tls "none" }}
      mode: DISABLE
      {{- else }}
      mode: {{ ternary "MUTUAL" "SIMPLE" (eq .Values.grpc.tls "mutual") }}
      credentialName: {{ include "seawall.clientSecret" . | quote }}
      sni: {{ include "seawall.host" . }}
      subjectAltNames: [{{ include "seawall.host" . }}]
      {{- end }}
---
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
{{ $metadata }}
spec:
  workloadSelector: {labels: {{ toJson $istio.selector }}}
  # A patch that is placed by another filter wants an explicit order.
  priority: 10
  configPatches:
    - applyTo: NETWORK_FILTER
      match:
        context: GATEWAY
        listener: {filterChain: {filter: {name: envoy.filters.network.http_connection_manager}}}
      patch:
        operation: MERGE
        value:
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
            {{- with .Values.trustedHops }}
            xff_num_trusted_hops: {{ . }}
            {{- end }}
            early_header_mutation_extensions:
              - {{- include "seawall.earlyMutation" . | nindent 16 }}
            {{- if .Values.gatewayReplies }}
            # A merge puts these after the gateway's own mappers. They leave its other hosts alone.
            local_reply_config:
              mappers:
                {{- $ours := dict "name" ":authority" "string_match" (dict "safe_regex" (dict "regex" (include "seawall.istioHosts" .))) }}
                {{- range include "seawall.replies" . | fromJsonArray }}
                {{- $_ := append .filter.and_filter.filters (dict "header_filter" (dict "header" $ours)) | set .filter.and_filter "filters" }}
                - {{ toRawJson . }}
                {{- end }}
            {{- end }}
    {{- if eq .Values.mode "istio" }}
    - applyTo: ROUTE_CONFIGURATION
      match: {context: GATEWAY}
      patch:
        operation: MERGE
        value:
          response_headers_to_add:
            {{- include "seawall.responseHeaders" . | indent 12 }}
    # Just before the router, and so after authentication and authorization: a hit skips all later filters.
    - applyTo: HTTP_FILTER
      match:
        context: GATEWAY
        listener:
          filterChain:
            filter: {name: envoy.filters.network.http_connection_manager, subFilter: {name: envoy.filters.http.router}}
      patch:
        operation: INSERT_BEFORE
        value:
          name: {{ include "seawall.farName" . }}
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.common.matching.v3.ExtensionWithMatcher
            extension_config:
              name: envoy.filters.http.ext_proc
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.http.ext_proc.v3.ExternalProcessor
                grpc_service:
                  envoy_grpc:
                    cluster_name: outbound|9002||{{ include "seawall.host" . }}
                    authority: {{ include "seawall.host" . }}
                failure_mode_allow: {{ $needs.failOpen }}
                status_on_error: {code: ServiceUnavailable}
                message_timeout: {{ $needs.timeout }}
                allow_mode_override: true
                processing_mode: {request_header_mode: SEND, response_header_mode: SKIP}
                request_attributes: [source.address]
                mutation_rules: {allow_expression: {regex: x-envoy-external-address}}
                metadata_options:
                  receiving_namespaces: {untyped: [seawall]}
                  forwarding_namespaces: {untyped: [envoy.filters.http.ext_authz]}
            # The filter is scoped here, since Istio names and merges virtual hosts and routes as it likes.
            xds_matcher:
              matcher_list:
                matchers:
                  {{- range include "seawall.skipped" . | fromYamlArray }}
                  - predicate:
                      {{- toYaml . | nindent 22 }}
                    on_match:
                      action:
                        name: skip
                        typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.common.matcher.action.v3.SkipFilter}
                  {{- end }}
    {{- else }}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
{{ $metadata }}
spec:
  selector: {matchLabels: {{ toJson $istio.selector }}}
  action: CUSTOM
  provider: {name: {{ quote $istio.provider }}}
  rules:
    - to:
        - operation:
            hosts:
              {{- range $istio.hosts }}
              {{- if hasPrefix "*" . }}{{ fail "istio.hosts: an AuthorizationPolicy cannot match a wildcard with any port, so name each host" }}{{ end }}
              {{- toYaml (list . (print . ":*") (print . ".") (print . ".:*")) | nindent 14 }}
              {{- end }}
            {{- with include "seawall.exactBypasses" . | fromJsonArray }}
            notPaths: {{ toJson . }}
            {{- end }}
    {{- end }}
{{- end }}
