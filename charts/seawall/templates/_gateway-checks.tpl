{{/*
What a render that can see the cluster refuses to do to a gateway. Under Envoy Gateway,
the Job finds the same faults for a render that cannot.
*/}}

{{- define "seawall.checkEnvoyGateway" -}}
{{- $eg := .Values.envoyGateway -}}
{{- with lookup "v1" "ConfigMap" $eg.namespace "envoy-gateway-config" -}}
  {{- $version := dig "metadata" "labels" "app.kubernetes.io/version" "" . -}}
  {{- if regexMatch `^v?1\.[0-8]\.` $version }}{{ fail (printf "the chart needs Envoy Gateway 1.9 or later, but found %s" $version) }}{{ end -}}
  {{- $settings := dig "data" "envoy-gateway.yaml" "" . | fromYaml -}}
  {{- if not ($settings.extensionApis).enableEnvoyPatchPolicy -}}
    {{- fail "switch on extensionApis.enableEnvoyPatchPolicy in Envoy Gateway's configuration: without it the Gateway would never call Seawall" -}}
  {{- end -}}
  {{- if and (eq $.Values.grpc.tls "mutual") (not $settings.extensionApis.enableBackend) -}}
    {{- fail "switch on extensionApis.enableBackend in Envoy Gateway's configuration, or set grpc.tls: server: only a Backend can have a client certificate of its own" -}}
  {{- end -}}
  {{- if has "XDSNameSchemeV2" (($settings.runtimeFlags).enabled | default list) -}}
    {{- fail "the chart's patches name listeners as NAMESPACE/GATEWAY/LISTENER, so they would find none under Envoy Gateway's flag XDSNameSchemeV2" -}}
  {{- end -}}
{{- end -}}
{{- /* A lookup of a kind that the cluster does not know is an error. */ -}}
{{- if .Capabilities.APIVersions.Has "gateway.networking.k8s.io/v1/Gateway" -}}
  {{- with lookup "gateway.networking.k8s.io/v1" "Gateway" .Release.Namespace $eg.gateway }}{{ include "seawall.checkListeners" (list $eg .spec.listeners) }}{{ end -}}
{{- end -}}
{{- end -}}

{{/* Takes the values of envoyGateway, and the listeners that the Gateway has. */}}
{{- define "seawall.checkListeners" -}}
{{- $byName := dict }}{{ $firstOnPort := dict -}}
{{- range last . -}}
  {{- if has .protocol (list "HTTP" "HTTPS") -}}
    {{- $_ := set $byName .name . }}{{ $_ = merge $firstOnPort (dict (toString .port) .name) -}}
  {{- end -}}
{{- end -}}
{{- range (first .).listeners -}}
  {{- $found := get $byName .name -}}
  {{- if not $found }}{{ fail (printf "envoyGateway.listeners: the Gateway has no HTTP or HTTPS listener %s" .name) }}{{ end -}}
  {{- $first := get $firstOnPort (toString $found.port) -}}
  {{- if or (ne $first (dig "sharesPort" "first" .name .)) (ne $found.protocol (dig "sharesPort" "protocol" $found.protocol .)) -}}
    {{- fail (printf "envoyGateway.listeners: give %s sharesPort: {first: %s, protocol: %s}" .name $first $found.protocol) -}}
  {{- end -}}
{{- end -}}
{{- end -}}

{{/* An AuthorizationPolicy in the root namespace applies in all, and has no way to name one. */}}
{{- define "seawall.checkIstio" -}}
{{- $istio := .Values.istio -}}
{{- if and (eq .Values.mode "istio-ext-authz") (eq $istio.namespace "istio-system") $istio.selector -}}
  {{- range concat ((lookup "apps/v1" "Deployment" "" "").items | default list) ((lookup "apps/v1" "DaemonSet" "" "").items | default list) -}}
    {{- $labels := .spec.template.metadata.labels | default dict }}{{ $selected := ne .metadata.namespace $istio.namespace -}}
    {{- range $key, $value := $istio.selector }}{{ $selected = and $selected (eq (get $labels $key) $value) }}{{ end -}}
    {{- if $selected -}}
      {{- fail (printf "istio.selector also matches %s/%s, to which an AuthorizationPolicy in istio-system would apply: add a label that only your gateway has, or use mode: istio" .metadata.namespace .metadata.name) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- end -}}
