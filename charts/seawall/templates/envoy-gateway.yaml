{{- /*
Envoy Gateway obeys one EnvoyExtensionPolicy for a route, and one EnvoyProxy for a Gateway, so ours
would displace the user's. Patches only add, so envoy-gateway-patches.yaml puts the filter in. But no
patch can follow a Service or read a Secret. These objects have Envoy Gateway make the cluster and send
the certificates, for a route of our own that no request matches.
*/ -}}
{{- if eq .Values.mode "envoy-gateway" -}}
{{- $eg := .Values.envoyGateway }}{{ $needs := include "seawall.needs" . | fromYaml }}{{ $name := include "seawall.name" . -}}
{{- $metadata := include "seawall.metadata" (list . $name) }}{{ $mutual := eq .Values.grpc.tls "mutual" -}}
{{- include "seawall.checkEnvoyGateway" . -}}
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
{{ include "seawall.metadata" (list . (printf "%s-cluster" $name)) }}
spec:
  parentRefs:
    {{- range $eg.listeners }}
    - {group: gateway.networking.k8s.io, kind: Gateway, name: {{ quote $eg.gateway }}, sectionName: {{ quote .name }}}
    {{- end }}
  rules:
    - matches:
        - path: {type: PathPrefix, value: /}
          headers: [{type: RegularExpression, name: seawall-never, value: "a^"}]
      {{- if $mutual }}
      # Envoy Gateway sends a client certificate only for the backend of a route.
      backendRefs: [{group: gateway.envoyproxy.io, kind: Backend, name: {{ $name }}, port: 9002, weight: 1}]
      {{- end }}
---
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: EnvoyExtensionPolicy
{{ $metadata }}
spec:
  targetRefs: [{group: gateway.networking.k8s.io, kind: HTTPRoute, name: {{ $name }}-cluster}]
  extProc:
    - backendRefs: [{name: {{ $name }}, port: 9002}]
      backendSettings:
        circuitBreaker:
          maxConnections: {{ int $needs.streams }}
          maxPendingRequests: {{ int $needs.streams }}
          maxParallelRequests: {{ int $needs.streams }}
      # The definitions of an Envoy Gateway before 1.9 lack this field, so a strict apply is refused there.
      statusOnError: 503
    {{- if $mutual }}
    # If the Backend is refused, so is this policy, and no cluster waits for a certificate that never comes.
    - backendRefs: [{group: gateway.envoyproxy.io, kind: Backend, name: {{ $name }}, port: 9002}]
    {{- end }}
{{- if $mutual }}
---
# Only a Backend can have a client certificate of its own. It cannot follow a Service's pods,
# so it gets no requests, and a patch gives its certificate to the Service's cluster.
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: Backend
{{ $metadata }}
spec:
  endpoints: [{ip: {address: 192.0.2.1, port: 9002}}] # kept for documentation (RFC 5737)
  tls:
    caCertificateRefs: [{group: "", kind: Secret, name: {{ include "seawall.clientSecret" . | quote }}}]
    clientCertificateRef: {group: "", kind: Secret, name: {{ include "seawall.clientSecret" . | quote }}}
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
# This changes nothing. A Gateway may name it in infrastructure.parametersRef, and would be refused if it were gone.
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: EnvoyProxy
{{ $metadata }}
  annotations: {helm.sh/resource-policy: keep}
spec:
  mergeType: StrategicMerge
{{- end }}
