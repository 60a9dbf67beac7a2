{{- $m := .Values.monitoring }}{{ $name := include "seawall.name" . -}}
{{- if $m.serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "seawall.monitoredMetadata" (list . $name) }}
spec:
  jobLabel: app.kubernetes.io/instance
  selector:
    matchLabels:
      {{- include "seawall.selector" (list . "admin") | nindent 6 }}
  endpoints:
    - {port: admin, interval: 15s}
    - {port: drain, interval: 15s}
    - {port: stats, interval: 15s, path: /stats/prometheus}
{{- end }}
{{- if $m.rules }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "seawall.monitoredMetadata" (list . $name) }}
spec:
  {{- $rules := .Files.Get "files/alerts.yaml" | replace `job="seawall"` (printf `job=%q, namespace=%q` (include "seawall.instance" .) .Release.Namespace) }}
  {{- /* The queries sum these labels away. Alertmanager routes by them, and would take two releases' alerts for one. */}}
  {{- $rules | replace "labels: {" (printf "labels: {job: %q, namespace: %q, " (include "seawall.instance" .) .Release.Namespace) | nindent 2 }}
{{- end }}
{{- if $m.dashboard }}
---
apiVersion: v1
kind: ConfigMap
{{ include "seawall.metadata" (list . (printf "%s-dashboard" $name)) }}
    grafana_dashboard: "1"
data:
  seawall.json: {{ .Files.Get "files/dashboard.json" | toJson }}
{{- end }}
