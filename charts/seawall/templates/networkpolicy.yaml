{{- define "seawall.namespace" -}}
namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: {{ quote . }}}}
{{- end -}}

{{- if .Values.networkPolicy.enabled -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "seawall.metadata" (list . (include "seawall.name" .)) }}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: seawall, app.kubernetes.io/instance: {{ include "seawall.instance" . | quote }}}
  policyTypes: [Ingress]
  ingress:
    {{- if eq .Values.mode "edge" }}
    - ports: [{port: 8080}{{ if .Values.edge.redirectHTTP }}, {port: 8081}{{ end }}]
    {{- else if eq .Values.mode "envoy-gateway" }}
    - ports: [{port: 9002}]
      from:
        - {{ include "seawall.namespace" .Values.envoyGateway.namespace }}
          podSelector: {matchLabels: {app.kubernetes.io/managed-by: envoy-gateway, app.kubernetes.io/component: proxy}}
    {{- else }}
    - ports: [{port: 9002}]
      from:
        - {{ include "seawall.namespace" .Values.istio.namespace }}
          podSelector: {matchLabels: {{ toJson .Values.istio.selector }}}
    {{- end }}
    - ports: [{port: 9003}, {port: 9005}, {port: 9006}]
      from:
        - {{ include "seawall.namespace" .Values.networkPolicy.monitoringNamespace }}
        - podSelector:
            matchLabels:
              {{- include "seawall.selector" (list . "sidecar") | nindent 14 }}
    {{- if .Values.config.workloads }}
    - ports: [{port: 9004}]
      from:
        - {{ include "seawall.namespace" .Values.networkPolicy.kedaNamespace }}
    {{- end }}
{{- end }}
