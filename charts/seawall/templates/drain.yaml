{{- /* A drain gets only the Secrets that its file names. */ -}}
{{- $secrets := list -}}
{{- range .Values.secrets }}{{ if contains (printf "secrets/%s/" .) (include "seawall.drainConfig" $) }}{{ $secrets = append $secrets . }}{{ end }}{{ end -}}
{{- range $topic, $drain := .Values.config.drains }}
{{- $name := include "seawall.drainName" (list $ $topic) }}
---
apiVersion: apps/v1
kind: Deployment
{{ include "seawall.metadata" (list $ $name) }}
spec:
  {{- if not (hasKey $.Values.drain.scaling $topic) }}
  replicas: {{ int $.Values.drain.replicas }}
  {{- end }}
  selector:
    matchLabels:
      {{- include "seawall.selector" (list $ "drain") | nindent 6 }}
      seawall/drain: {{ $name }}
  template:
    metadata:
      labels:
        {{- include "seawall.podLabels" (list $ "drain" (dict "seawall/drain" $name)) | nindent 8 }}
      annotations:
        {{- include "seawall.strings" (list $.Values.podAnnotations (dict "checksum/restart" (include "seawall.drainChecksum" (list $ $drain)))) | nindent 8 }}
    spec:
      {{- include "seawall.pod" $ | nindent 6 }}
      {{- include "seawall.placement" $ | nindent 6 }}
      terminationGracePeriodSeconds: 40
      containers:
        - name: drain
          {{- include "seawall.container" $ | nindent 10 }}
          args: [drain, --config=/etc/seawall/config/drain.yaml, {{ print "--topic=" $topic | quote }}, --log-level={{ $.Values.logLevel }}]
          ports:
            - {name: admin, containerPort: 9005}
          readinessProbe: {httpGet: {path: /readyz, port: admin}, periodSeconds: 5}
          livenessProbe: {httpGet: {path: /healthz, port: admin}, periodSeconds: 10, timeoutSeconds: 10, failureThreshold: 6}
          resources: {{ toJson $.Values.drain.resources }}
          volumeMounts:
            - {name: config, mountPath: /etc/seawall/config, readOnly: true}
            - {name: keys, mountPath: /etc/seawall/keys, readOnly: true}
            {{- include "seawall.secretMounts" $secrets | indent 12 }}
      volumes:
        - {name: config, configMap: {name: {{ include "seawall.name" $ }}}}
        - {name: keys, secret: {{ include "seawall.secretSource" (list (include "seawall.keysSecret" $) (list "keys.json")) }}}
        {{- include "seawall.secretVolumes" $secrets | indent 8 }}
{{- end }}
{{- if .Values.config.drains }}
---
apiVersion: v1
kind: Service
{{ include "seawall.metadata" (list . (printf "%s-drains" (include "seawall.name" .))) }}
    app.kubernetes.io/component: admin
spec:
  clusterIP: None
  # A halted drain is not ready, and that is when its metrics matter most.
  publishNotReadyAddresses: true
  ports:
    - {name: drain, port: 9005}
  selector:
    {{- include "seawall.selector" (list . "drain") | nindent 4 }}
{{- end }}
