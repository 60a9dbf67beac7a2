{{- $name := include "seawall.name" . -}}
apiVersion: v1
kind: Service
{{ include "seawall.metadata" (list . $name) }}
{{- if eq .Values.mode "edge" }}
{{- with .Values.edge }}
  annotations:
    {{- include "seawall.strings" (list .service.annotations) | nindent 4 }}
spec:
  type: {{ .service.type }}
  {{- if ne .service.type "ClusterIP" }}
  # Otherwise every client would seem to come from a node.
  externalTrafficPolicy: Local
  {{- end }}
  {{- if .ipv6 }}
  ipFamilyPolicy: PreferDualStack
  {{- end }}
  {{- with .service.sourceRanges }}
  loadBalancerSourceRanges: {{ toJson . }}
  {{- end }}
  ports:
    - {name: {{ ternary "http" "https" (not .tlsSecret) }}, port: {{ ternary 80 443 (not .tlsSecret) }}, targetPort: 8080}
    {{- if .redirectHTTP }}
    - {name: http, port: 80, targetPort: 8081}
    {{- end }}
{{- end }}
{{- else }}
spec:
  ports:
    - {name: grpc, port: 9002, appProtocol: {{ ternary "grpc" "kubernetes.io/h2c" (hasPrefix "istio" .Values.mode) }}}
{{- end }}
  selector:
    {{- include "seawall.selector" (list . "sidecar") | nindent 4 }}
---
# It has no address of its own, so no load balancer can be put before it.
apiVersion: v1
kind: Service
{{ include "seawall.metadata" (list . (printf "%s-admin" $name)) }}
    app.kubernetes.io/component: admin
spec:
  clusterIP: None
  ports:
    - {name: admin, port: 9003}
    {{- if eq .Values.mode "edge" }}
    - {name: stats, port: 9006}
    {{- end }}
  selector:
    {{- include "seawall.selector" (list . "sidecar") | nindent 4 }}
{{- if .Values.config.workloads }}
---
apiVersion: v1
kind: Service
{{ include "seawall.metadata" (list . (printf "%s-scaler" $name)) }}
spec:
  ports:
    - {name: grpc-scaler, port: 9004}
  selector:
    {{- include "seawall.selector" (list . "sidecar") | nindent 4 }}
{{- end }}
