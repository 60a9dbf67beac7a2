{{/* Takes the root, and whether a request goes on if the sidecar cannot be reached. */}}
{{- define "seawall.istioFilter" -}}
{{- $root := first . }}{{ $host := include "seawall.host" $root -}}
name: {{ include "seawall.farName" $root }}
{{ include "seawall.extProc" (dict "root" $root "cluster" (print "outbound|9002||" $host) "failOpen" (last .) "hosts" (include "seawall.istioHosts" $root)) }}
{{- end -}}

{{/* The account of a gateway that Istio makes for a Gateway API Gateway, or nothing for another gateway. */}}
{{- define "seawall.istioAccount" -}}
{{- $labels := .Values.istio.selector -}}
{{- $gateway := get $labels "gateway.networking.k8s.io/gateway-name" | default (get $labels "istio.io/gateway-name") -}}
{{ .Values.istio.serviceAccount | default (and $gateway (print $gateway "-istio")) }}
{{- end -}}

{{- if hasPrefix "istio" .Values.mode -}}
{{- $istio := .Values.istio }}{{ $needs := include "seawall.needs" . | fromYaml -}}
{{- $metadata := include "seawall.metadata" (list . (include "seawall.farName" .) $istio.namespace) -}}
{{- /* In Istio's root namespace, a selector matches the pods of every namespace. */ -}}
{{- $proxy := dict "metadata" (dict "NAMESPACE" $istio.namespace) | toJson -}}
{{- include "seawall.checkIstio" . -}}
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
  annotations:
    # An istiod that sends a gateway only the clusters of its routes then sends ours too.
    envoyfilter.istio.io/referenced-services: {{ .Release.Namespace }}/{{ include "seawall.host" . }}
spec:
  workloadSelector: {labels: {{ toJson $istio.selector }}}
  # A patch that is placed by another filter wants an explicit order.
  priority: 10
  configPatches:
    - applyTo: NETWORK_FILTER
      match:
        context: GATEWAY
        proxy: {{ $proxy }}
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
      match: {context: GATEWAY, proxy: {{ $proxy }}}
      patch:
        operation: MERGE
        value:
          response_headers_to_add:
            {{- include "seawall.responseHeaders" . | indent 12 }}
    # Just before the router, and so after authentication and authorization: a hit skips all later filters.
    - applyTo: HTTP_FILTER
      match:
        context: GATEWAY
        proxy: {{ $proxy }}
        listener:
          filterChain:
            filter: {name: envoy.filters.network.http_connection_manager, subFilter: {name: envoy.filters.http.router}}
      patch:
        operation: INSERT_BEFORE
        value:
          {{- include "seawall.istioFilter" (list . $needs.failOpen) | nindent 10 }}
    {{- else }}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
{{ $metadata }}
  annotations:
    # Argo CD applies it once the sidecar's Deployment is healthy.
    argocd.argoproj.io/sync-wave: "1"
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
{{- if and (eq .Values.mode "istio") (not $needs.failOpen) }}
---
# This lets requests pass a sidecar that has never been ready. The Job then adds a label to
# the selector that no pod has. The chart does not name that label, so no later apply removes it.
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
{{ include "seawall.metadata" (list . (printf "%s-starting" (include "seawall.farName" .)) $istio.namespace) }}
spec:
  workloadSelector: {labels: {{ toJson $istio.selector }}}
  priority: 11
  configPatches:
    - applyTo: HTTP_FILTER
      match:
        context: GATEWAY
        proxy: {{ $proxy }}
        listener:
          filterChain:
            filter: {name: envoy.filters.network.http_connection_manager, subFilter: {name: {{ include "seawall.farName" . }}}}
      patch:
        operation: REPLACE
        value:
          {{- include "seawall.istioFilter" (list . true) | nindent 10 }}
{{- end }}
{{- with and (eq .Values.grpc.tls "mutual") (include "seawall.istioAccount" .) }}
---
# istiod gives a gateway the key of a Secret only if its account may list the namespace's Secrets.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{- $name := printf "%s-gateway" (include "seawall.farName" $) }}
{{ include "seawall.metadata" (list $ $name $istio.namespace) }}
rules:
  - {apiGroups: [""], resources: [secrets], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
{{ include "seawall.metadata" (list $ $name $istio.namespace) }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ quote . }}, namespace: {{ quote $istio.namespace }}}
{{- end }}
{{- end }}
