{{/* The sidecar's file. */}}
{{- define "seawall.config" -}}
{{- $c := deepCopy .Values.config -}}
{{- /* The sidecar and `extproc buffer` need the drains' groups and topics, and not their secrets. */ -}}
{{- range $c.drains }}{{ $_ := unset (unset (. | default dict) "token_file") "tls" }}{{ end -}}
{{- $listen := dict "grpc" "0.0.0.0:9002" "admin" "0.0.0.0:9003" -}}
{{- if $c.workloads }}{{ $_ := set $listen "scaler" "0.0.0.0:9004" }}{{ end -}}
{{- if eq .Values.mode "edge" -}}
  {{- $_ := set $listen "grpc" "unix:/run/seawall/grpc.sock" -}}
  {{- $_ = set $c "cache" (merge ($c.cache | default dict) (dict "replay" (printf "http://127.0.0.1:%d" (ternary 8080 8082 (not .Values.edge.proxyProtocol))))) -}}
{{- else if ne .Values.grpc.tls "none" -}}
  {{- $_ := set $listen "tls" (dict "cert_file" "../grpc/tls.crt" "key_file" "../grpc/tls.key") -}}
  {{- if eq .Values.grpc.tls "mutual" }}{{ $_ = set $listen.tls "client_ca_file" "../grpc/ca.crt" }}{{ end -}}
{{- end -}}
{{- if and (eq .Values.mode "istio-ext-authz") .Values.trustedHops (not $c.ext_authz) -}}
  {{- $_ := set $c "ext_authz" (dict "client_header" "x-envoy-external-address") -}}
{{- end -}}
{{- if include "seawall.keepsLines" . }}{{ $_ := set $c "state_dir" "/var/lib/seawall" }}{{ end -}}
{{- $_ := set $c "listen" $listen }}{{ $_ = set $c "keys_file" "../keys/keys.json" }}{{ $_ = set $c "admin_token_file" "../keys/admin.token" -}}
{{ include "seawall.file" $c }}
{{- end -}}

{{/* Gives some text if a room has a line, or can be made, and there is no Redis to keep it in. The pod then keeps it on a volume. */}}
{{- define "seawall.keepsLines" -}}
{{- if not .Values.config.redis -}}
  {{- range .Values.config.rooms }}{{ if or (.).capacity (.).rate }}yes{{ end }}{{ end -}}
  {{- if .Values.config.room_templates }}yes{{ end -}}
{{- end -}}
{{- end -}}

{{/* Gives the bytes of a size, as Kubernetes or the configuration writes it, or 0 if it is neither. */}}
{{- define "seawall.bytes" -}}
{{- $text := toJson . | trimAll "\"" | lower | nospace | trimSuffix "b" -}}
{{- $number := regexFind `^[0-9.]+` $text -}}
{{- $units := dict "" 1 "k" 1000 "m" 1000000 "g" 1000000000 "ki" 1024 "mi" 1048576 "gi" 1073741824 -}}
{{ mulf ($number | default 0) (dig (trimPrefix $number $text) 0 $units) | int64 }}
{{- end -}}

{{/* These two take the configuration, and give bytes. */}}
{{- define "seawall.cacheMemory" }}{{ dig "cache" "memory" "256MiB" . | include "seawall.bytes" }}{{ end -}}
{{- define "seawall.bufferMemory" }}{{ dig "kafka" "memory" "64MiB" . | include "seawall.bytes" }}{{ end -}}

{{/* Ends the render if a full cache or buffer would have the kernel kill the sidecar. */}}
{{- define "seawall.checkMemory" -}}
{{- $c := .Values.config }}{{ $cache := 0 }}{{ $buffer := 0 -}}
{{- range $c.routes -}}
  {{- if hasKey . "cache" }}{{ $cache = include "seawall.cacheMemory" $c }}{{ end -}}
  {{- if .buffer }}{{ $buffer = include "seawall.bufferMemory" $c }}{{ end -}}
{{- end -}}
{{- $limit := include "seawall.bytes" ((.Values.resources).limits).memory | int64 }}{{ $needed := add $cache $buffer 268435456 -}}
{{- if and $limit (or $cache $buffer) (lt $limit $needed) -}}
  {{- fail (printf "resources.limits.memory: give at least %dMi, or lower config.cache.memory or config.kafka.memory: the sidecar would be killed when they fill" (div (add $needed 1048575) 1048576)) -}}
{{- end -}}
{{- end -}}

{{/* The drains' file. It has the keys, which open the writes, and not the admin token. */}}
{{- define "seawall.drainConfig" -}}
{{- $c := set (pick .Values.config "kafka" "redis" "drains") "keys_file" "../keys/keys.json" -}}
{{ set $c "listen" (dict "drain" "0.0.0.0:9005") | include "seawall.file" }}
{{- end -}}

{{/* Ends the render on values that would install and then not work. */}}
{{- define "seawall.check" -}}
{{- $v := .Values }}{{ $c := $v.config -}}
{{- if eq (toString $v.enabled) "false" }}{{ fail "enabled: only a parent chart can switch this one off, so name this value in the condition of its dependency" }}{{ end -}}
{{- range list "listen" "keys_file" "admin_token_file" "state_dir" -}}
  {{- if hasKey $c . }}{{ fail (printf "config.%s: leave it out, since the chart decides it" .) }}{{ end -}}
{{- end -}}
{{- if and (not $c.redis) (or (gt (int $v.replicas) 1) $v.scaling.edge.enabled) -}}
  {{- fail "several replicas need config.redis: without it each has its own line, limits and demand, so a room of 500 admits 500 for each" -}}
{{- end -}}
{{- include "seawall.checkMemory" . -}}
{{- if $v.edge.module }}{{ include "seawall.checkModule" . }}{{ end -}}
{{- include "seawall.checkSecrets" (list "config" $c) -}}
{{- if and (eq $v.mode "edge") (not $v.edge.upstream) }}{{ fail "edge.upstream: give the origin, such as shop.shop.svc:8080" }}{{ end -}}
{{- if and (hasPrefix "istio" $v.mode) (not (and $v.istio.hosts $v.istio.selector)) -}}
  {{- fail "istio.hosts and istio.selector: name the hosts that Seawall serves, and the labels of the gateway's pods, such as {istio: ingressgateway}" -}}
{{- end -}}
{{- if and (eq $v.mode "istio-ext-authz") (include "seawall.needs" . | fromYaml).extProc -}}
  {{- fail "ext_authz sees neither a body nor a response, so it cannot do cache, buffer, ends_session or reports_stock: use mode: istio" -}}
{{- end -}}
{{- if eq $v.mode "envoy-gateway" -}}
  {{- if not (and $v.envoyGateway.gateway $v.envoyGateway.listeners) }}{{ fail "envoyGateway.gateway and envoyGateway.listeners: name the Gateway, and its listeners that Seawall serves" }}{{ end -}}
  {{- if $v.trustedHops }}{{ fail "trustedHops: under Envoy Gateway, set clientIPDetection in the Gateway's ClientTrafficPolicy" }}{{ end -}}
{{- end -}}
{{- if ne (empty $v.grpc.serverSecret) (empty $v.grpc.clientSecret) }}{{ fail "grpc.serverSecret and grpc.clientSecret: give both, or neither" }}{{ end -}}
{{- range $name, $_ := $v.scaling.workloads -}}
  {{- if not (hasKey ($c.workloads | default dict) $name) }}{{ fail (printf "scaling.workloads.%s: config.workloads has no such workload" $name) }}{{ end -}}
{{- end -}}
{{- range $topic, $_ := $v.drain.scaling -}}
  {{- if not (hasKey ($c.drains | default dict) $topic) }}{{ fail (printf "drain.scaling.%s: config.drains has no such topic" $topic) }}{{ end -}}
  {{- if and (or (hasKey $c.kafka "tls") $c.kafka.sasl) (not $v.drain.authenticationRef) -}}
    {{- fail "drain.authenticationRef: KEDA needs a TriggerAuthentication to reach brokers with TLS or SASL" -}}
  {{- end -}}
{{- end -}}
{{- with $v.headroom -}}
  {{- if and .replicas (not .requests) }}{{ fail "headroom.requests: give the requests of one of the application's pods" }}{{ end -}}
  {{- if lt (int .priority) (int .cutoff) }}{{ fail "headroom.priority is below headroom.cutoff, so Cluster Autoscaler would add no node for these pods" }}{{ end -}}
{{- end -}}
{{- end -}}
