{{- $h := .Values.headroom }}{{ $class := $h.existingPriorityClass | default (printf "%s-headroom%d" (include "seawall.farName" .) (int $h.priority)) -}}
{{- if $h.replicas -}}
{{- if not $h.existingPriorityClass -}}
# Its value cannot be changed, so that is in its name.
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: {{ quote $class }}
  labels:
    {{- include "seawall.labels" . | nindent 4 }}
value: {{ int $h.priority }}
preemptionPolicy: Never
description: Placeholders that any ordinary pod preempts.
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
{{ include "seawall.metadata" (list . (printf "%s-headroom" (include "seawall.name" .))) }}
spec:
  replicas: {{ int $h.replicas }}
  selector:
    matchLabels:
      {{- include "seawall.selector" (list . "headroom") | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "seawall.selector" (list . "headroom") | nindent 8 }}
        {{- include "seawall.unmeshed" . | nindent 8 }}
    spec:
      {{- include "seawall.pod" . | nindent 6 }}
      priorityClassName: {{ quote $class }}
      terminationGracePeriodSeconds: 0
      nodeSelector:
        {{- include "seawall.strings" (list $h.nodeSelector) | nindent 8 }}
      tolerations: {{ toJson $h.tolerations }}
      containers:
        - name: pause
          {{- include "seawall.container" . | nindent 10 }}
          args: [pause]
          resources: {requests: {{ toJson $h.requests }}, limits: {{ toJson $h.requests }}}
{{- end }}
