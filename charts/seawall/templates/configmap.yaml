{{- include "seawall.check" . -}}
apiVersion: v1
kind: ConfigMap
{{ include "seawall.metadata" (list . (include "seawall.name" .)) }}
data:
  seawall.yaml: {{ include "seawall.config" . }}
  {{- if .Values.config.drains }}
  drain.yaml: {{ include "seawall.drainConfig" . }}
  {{- end }}
  {{- if and (eq .Values.mode "edge") .Values.edge.tlsSecret }}
  # Envoy watches the folder, and so takes up a renewed certificate.
  sds.yaml: |
    resources:
      - "@type": type.googleapis.com/envoy.extensions.transport_sockets.tls.v3.Secret
        name: edge
        tls_certificate:
          certificate_chain: {filename: /etc/seawall/edge/tls.crt}
          private_key: {filename: /etc/seawall/edge/tls.key}
          watched_directory: {path: /etc/seawall/edge}
  {{- end }}
  {{- range $name, $text := .Values.files }}
  {{ quote $name }}: {{ quote $text }}
  {{- end }}
