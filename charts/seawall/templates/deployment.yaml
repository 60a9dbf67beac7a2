{{/* The ports and the mounts of the container that runs Seawall, which with the module is Envoy's. */}}
{{- define "seawall.ownPorts" -}}
- {name: admin, containerPort: 9003}
{{- if ne .Values.mode "edge" }}
- {name: grpc, containerPort: 9002}
{{- end }}
{{- if .Values.config.workloads }}
- {name: scaler, containerPort: 9004}
{{- end }}
{{- end -}}

{{- define "seawall.ownMounts" -}}
- {name: config, mountPath: /etc/seawall/config, readOnly: true}
- {name: keys, mountPath: /etc/seawall/keys, readOnly: true}
{{- if eq .Values.mode "edge" }}
- {name: run, mountPath: /run/seawall}
{{- end }}
{{- if include "seawall.keepsLines" . }}
- {name: state, mountPath: /var/lib/seawall}
{{- end }}
{{- if include "seawall.watched" . | fromJson }}
- {name: account, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
{{- end }}
{{- include "seawall.secretMounts" .Values.secrets }}
{{- end -}}

{{- define "seawall.drainEnvoy" -}}
exec: {command: [/extproc, envoy-drain, "--admin=unix:/run/seawall/envoy.sock"]}
{{- end -}}

{{- $edge := eq .Values.mode "edge" }}{{ $module := .Values.edge.module -}}
{{- with .Values.edge -}}
  {{- if and .redirectHTTP (not .tlsSecret) }}{{ fail "edge.redirectHTTP: give edge.tlsSecret too, since the edge serves no HTTPS without it" }}{{ end -}}
  {{- if and (not (.upstreamTLS).enabled) (or (.upstreamTLS).name (.upstreamTLS).caSecret) }}{{ fail "edge.upstreamTLS: set enabled too, or the edge would speak plain HTTP" }}{{ end -}}
{{- end -}}
{{- $envoyResources := include "seawall.envoyResources" . | fromJson -}}
{{- $needs := include "seawall.needs" . | fromYaml -}}
{{- $watches := include "seawall.watched" . | fromJson -}}
{{- $secure := and (not $edge) (ne .Values.grpc.tls "none") -}}
{{- $alone := include "seawall.keepsLines" . -}}
{{- $affinity := deepCopy (.Values.affinity | default dict) -}}
{{- if $alone -}}
  {{- /*
  After an eviction, a Deployment makes a new pod while the old one still serves. All nodes
  share the topology key of this rule, so the scheduler keeps the new one waiting.
  */ -}}
  {{- $labels := set (include "seawall.selector" (list . "sidecar") | fromYaml) "seawall/state" "volume" -}}
  {{- $rule := dict "topologyKey" "kubernetes.io/os" "labelSelector" (dict "matchLabels" $labels) -}}
  {{- $apart := $affinity.podAntiAffinity | default dict }}{{ $required := "requiredDuringSchedulingIgnoredDuringExecution" -}}
  {{- $_ := set $affinity "podAntiAffinity" (set $apart $required (append (dig $required list $apart) $rule)) -}}
{{- end -}}
{{- /* The pod waits for the Secrets that the Job fills. */ -}}
{{- $keys := list }}{{ $certificate := list -}}
{{- if include "seawall.offline" . -}}
  {{- if not .Values.keys.existingSecret }}{{ $keys = list "keys.json" "admin.token" }}{{ end -}}
  {{- if not .Values.grpc.serverSecret }}{{ $certificate = list "tls.crt" "tls.key" "ca.crt" }}{{ end -}}
{{- end -}}
{{- /* A pod serves while the news of its going spreads, and then for as long as a request may be held. */ -}}
{{- /* A sidecar that stops also waits for the orders that may end a session. */ -}}
{{- $drain := max $needs.seconds 10 -}}
{{- $linger := add .Values.shutdownDelay $drain -}}
apiVersion: apps/v1
kind: Deployment
{{ include "seawall.metadata" (list . (include "seawall.name" .)) }}
{{- $replicas := include "seawall.replicas" . }}
{{- if and $replicas .Values.scaling.edge.enabled }}
  annotations: {seawall/replicas: copied}
{{- end }}
spec:
  {{- with $replicas }}
  replicas: {{ . }}
  {{- end }}
  minReadySeconds: 5
  strategy:
    {{- if $alone }}
    # Two pods would run two lines.
    type: Recreate
    {{- else }}
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 25%}
    {{- end }}
  selector:
    matchLabels:
      {{- include "seawall.selector" (list . "sidecar") | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "seawall.podLabels" (list . "sidecar" (ternary dict (dict "seawall/state" "volume") (not $alone))) | nindent 8 }}
      annotations:
        {{- $container := dict "kubectl.kubernetes.io/default-container" (ternary "seawall" "envoy" (not $module)) }}
        {{- include "seawall.strings" (list $container .Values.podAnnotations (dict "checksum/restart" (include "seawall.checksum" .))) | nindent 8 }}
    spec:
      {{- include "seawall.pod" . | nindent 6 }}
      {{- include "seawall.placement" . | nindent 6 }}
      serviceAccountName: {{ include "seawall.name" . }}
      terminationGracePeriodSeconds: {{ add $linger 15 }}
      affinity: {{ toJson $affinity }}
      topologySpreadConstraints:
        {{- range list "topology.kubernetes.io/zone" "kubernetes.io/hostname" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "seawall.selector" (list $ "sidecar") | nindent 14 }}
        {{- end }}
      {{- if $edge }}
      initContainers:
        {{- if $module }}
        - name: copy-module
          {{- include "seawall.container" . | nindent 10 }}
          args: [copy, --to=/opt/seawall, /libseawall.so, /extproc]
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 256Mi}
          volumeMounts:
            - {name: programs, mountPath: /opt/seawall}
        {{- end }}
        - name: envoy-config
          {{- include "seawall.container" . | nindent 10 }}
          args:
            - envoy-config
            - --config=/etc/seawall/config/seawall.yaml
            - --output=/run/seawall/envoy.yaml
            {{- $any := ternary "0.0.0.0" "[::]" (not .Values.edge.ipv6) }}
            - --listen={{ $any }}:8080
            - --stats={{ $any }}:9006
            - --admin=unix:/run/seawall/envoy.sock
            - --upstream={{ .Values.edge.upstream }}
            - --upstream-timeout={{ .Values.edge.upstreamTimeout }}
            - --trusted-hops={{ .Values.trustedHops }}
            - --envoy-version={{ .Values.edge.image.version }}
            {{- with .Values.edge.maxRate }}
            - --max-rate={{ . }}
            {{- end }}
            {{- with ($envoyResources.limits | default dict).memory }}
            - --max-memory={{ toJson . | trimAll "\"" }}B
            {{- end }}
            {{- if .Values.edge.tlsSecret }}
            - --tls-sds=/etc/seawall/config/sds.yaml
            {{- end }}
            {{- with .Values.edge }}
            {{- if .redirectHTTP }}
            - --redirect-http={{ $any }}:8081
            {{- end }}
            {{- if .proxyProtocol }}
            - --proxy-protocol
            {{- end }}
            {{- if .accessLog }}
            - --access-log=/dev/stdout
            {{- end }}
            {{- if (.upstreamTLS).enabled }}
            - --upstream-tls
            {{- with (.upstreamTLS).name }}
            - {{ printf "--upstream-name=%s" . | quote }}
            {{- end }}
            {{- if (.upstreamTLS).caSecret }}
            - --upstream-ca=/etc/seawall/origin/ca.crt
            {{- end }}
            {{- end }}
            {{- if (.tracing).collector }}
            - {{ printf "--otlp=%s" (.tracing).collector | quote }}
            - {{ printf "--trace-share=%s" ((.tracing).share | default "1%") | quote }}
            {{- end }}
            {{- end }}
            {{- if $module }}
            - --filter=module
            - --module=/opt/seawall/libseawall.so
            - --
            - --log-level={{ .Values.logLevel }}
            # The module keeps Envoy serving for this long after SIGTERM.
            - --drain-delay={{ $linger }}s
            {{- end }}
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 128Mi}
          volumeMounts:
            - {name: config, mountPath: /etc/seawall/config, readOnly: true}
            - {name: keys, mountPath: /etc/seawall/keys, readOnly: true}
            - {name: run, mountPath: /run/seawall}
            {{- include "seawall.secretMounts" .Values.secrets | indent 12 }}
      {{- else }}
      containers:
      {{- end }}
        {{- if not $module }}
        - name: seawall
          {{- include "seawall.container" . | nindent 10 }}
          args:
            - serve
            - --config=/etc/seawall/config/seawall.yaml
            - --log-level={{ .Values.logLevel }}
            {{- if $edge }}
          # As a native sidecar it starts before Envoy, and gets SIGTERM after Envoy has gone.
          restartPolicy: Always
          lifecycle:
            # Hooks are not ordered, so this runs as the pod begins to go.
            preStop:
              {{ include "seawall.drainEnvoy" . }}
            {{- else }}
            - --drain-delay={{ .Values.shutdownDelay }}s
            - --drain-timeout={{ $drain }}s
            {{- end }}
          ports:
            {{- include "seawall.ownPorts" . | nindent 12 }}
          # No probe depends on Redis, Kafka or load. A pod that is busy must not be taken away.
          startupProbe: {httpGet: {path: /healthz, port: admin}, periodSeconds: 1, failureThreshold: 60}
          readinessProbe: {httpGet: {path: /readyz, port: admin}, periodSeconds: 5, timeoutSeconds: 5, failureThreshold: 4}
          livenessProbe: {httpGet: {path: /healthz, port: admin}, periodSeconds: 10, timeoutSeconds: 10, failureThreshold: 6}
          resources: {{ toJson .Values.resources }}
          volumeMounts:
            {{- include "seawall.ownMounts" . | nindent 12 }}
            {{- if $secure }}
            - {name: grpc, mountPath: /etc/seawall/grpc, readOnly: true}
            {{- end }}
        {{- end }}
      {{- if $edge }}
      containers:
        - name: envoy
          {{- with .Values.edge.image }}
          image: {{ printf "%s:%s" .repository (.tag | default (printf "distroless-v%s" .version)) | quote }}
          {{- end }}
          {{- include "seawall.hardened" . | nindent 10 }}
          command: [/usr/local/bin/envoy]
          args:
            - --config-path
            - /run/seawall/envoy.yaml
            - --concurrency
            - {{ quote .Values.edge.concurrency }}
            - --disable-hot-restart
            - --log-level
            - warn
          lifecycle:
            preStop:
              {{- if $module }}
              {{ include "seawall.drainEnvoy" . }}
              {{- else }}
              # Envoy cuts every connection on SIGTERM.
              sleep: {seconds: {{ $linger }}}
              {{- end }}
          ports:
            - {name: edge, containerPort: 8080}
            {{- if .Values.edge.redirectHTTP }}
            - {name: redirect, containerPort: 8081}
            {{- end }}
            {{- if .Values.edge.proxyProtocol }}
            - {name: replay, containerPort: 8082}
            {{- end }}
            - {name: stats, containerPort: 9006}
            {{- if $module }}
            {{- include "seawall.ownPorts" . | nindent 12 }}
          # The pod gets traffic once Envoy listens, and then the module has warmed up.
          startupProbe: {httpGet: {path: /ready, port: stats}, periodSeconds: 1, failureThreshold: 60}
          readinessProbe: {httpGet: {path: /readyz, port: admin}, periodSeconds: 5, timeoutSeconds: 5, failureThreshold: 4}
          {{- else }}
          readinessProbe: {httpGet: {path: /ready, port: stats}, periodSeconds: 5, timeoutSeconds: 5, failureThreshold: 4}
          # The sidecar's hook also runs when the kubelet restarts that container alone. Envoy then
          # drains, and is not ready again until it has been restarted too.
          {{- end }}
          livenessProbe: {httpGet: {path: /ready, port: stats}, periodSeconds: 10, timeoutSeconds: 10, failureThreshold: 6}
          resources: {{ toJson $envoyResources }}
          volumeMounts:
            {{- if $module }}
            {{- include "seawall.ownMounts" . | nindent 12 }}
            - {name: programs, mountPath: /opt/seawall, readOnly: true}
            # The hook and `kubectl exec` find the program where our own image has it.
            - {name: programs, mountPath: /extproc, subPath: extproc, readOnly: true}
            {{- else }}
            - {name: run, mountPath: /run/seawall}
            {{- if .Values.edge.tlsSecret }}
            - {name: config, mountPath: /etc/seawall/config, readOnly: true}
            {{- end }}
            {{- end }}
            {{- if .Values.edge.tlsSecret }}
            - {name: edge, mountPath: /etc/seawall/edge, readOnly: true}
            {{- end }}
            {{- if (.Values.edge.upstreamTLS).caSecret }}
            - {name: origin, mountPath: /etc/seawall/origin, readOnly: true}
            {{- end }}
      {{- end }}
      volumes:
        - {name: config, configMap: {name: {{ include "seawall.name" . }}}}
        - {name: keys, secret: {{ include "seawall.secretSource" (list (include "seawall.keysSecret" .) $keys) }}}
        {{- if $alone }}
        - {name: state, persistentVolumeClaim: {claimName: {{ include "seawall.name" . }}-state}}
        {{- end }}
        {{- if $edge }}
        - {name: run, emptyDir: {medium: Memory, sizeLimit: 16Mi}}
        {{- if $module }}
        - {name: programs, emptyDir: {}}
        {{- end }}
        {{- with .Values.edge.tlsSecret }}
        - {name: edge, secret: {secretName: {{ quote . }}, defaultMode: 288}}
        {{- end }}
        {{- with (.Values.edge.upstreamTLS).caSecret }}
        - {name: origin, secret: {secretName: {{ quote . }}, items: [{key: ca.crt, path: ca.crt}]}}
        {{- end }}
        {{- end }}
        {{- if $secure }}
        - {name: grpc, secret: {{ include "seawall.secretSource" (list (include "seawall.serverSecret" .) $certificate) }}}
        {{- end }}
        {{- if $watches }}
        {{- include "seawall.accountVolume" . | nindent 8 }}
        {{- end }}
        {{- include "seawall.secretVolumes" .Values.secrets | indent 8 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "seawall.metadata" (list . (include "seawall.name" .)) }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "seawall.selector" (list . "sidecar") | nindent 6 }}
