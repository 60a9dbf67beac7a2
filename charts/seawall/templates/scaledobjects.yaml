{{/*
Takes the root, a workload's name, and its settings. Gives 0 for no CPU trigger. An HPA follows
the greatest of its triggers, so one for CPU would pass a guard's cap.
*/}}
{{- define "seawall.cpuTarget" -}}
{{- $workload := get ((first .).Values.config.workloads | default dict) (index . 1) | default dict -}}
{{ dig "cpu" (ternary 70 0 (not $workload.guards)) (last .) | int }}
{{- end -}}

{{/* Takes the same. */}}
{{- define "seawall.scaledSpec" -}}
{{- $root := first . }}{{ $s := last . -}}
{{- if gt (int (dig "min" 1 $s)) (int $s.max) }}{{ fail (printf "scaling: the min of %s is above its max" (index . 1)) }}{{ end -}}
{{- if gt (len $s.deployment) 54 }}{{ fail (printf "scaling: KEDA names an autoscaler after %s, and so allows it 54 characters" $s.deployment) }}{{ end -}}
{{- $cpu := include "seawall.cpuTarget" . | int -}}
scaleTargetRef: {name: {{ quote $s.deployment }}}
minReplicaCount: {{ dig "min" 1 $s | int }}
maxReplicaCount: {{ int $s.max }}
cooldownPeriod: 300
{{- if $cpu }}
# If KEDA cannot reach the scaler, as at an install, it makes an HPA of the CPU trigger alone.
# It mends that only if a poll has failed in the meantime, and there is no fallback.
pollingInterval: 1
{{- else }}
pollingInterval: 5
# While the scaler has no answer, no pod is taken away.
fallback: {failureThreshold: 3, replicas: {{ dig "fallback" (max 1 (dig "min" 1 $s)) $s | int }}, behavior: currentReplicasIfHigher}
{{- end }}
advanced:
  horizontalPodAutoscalerConfig:
    behavior:
      # The scaler asks for all that it needs, and the default would only double.
      scaleUp:
        stabilizationWindowSeconds: 0
        policies: [{type: Pods, value: {{ int $s.max }}, periodSeconds: 15}]
triggers:
  - type: external-push
    metadata:
      scalerAddress: {{ include "seawall.name" $root }}-scaler.{{ $root.Release.Namespace }}.svc.{{ $root.Values.clusterDomain }}:9004
      workload: {{ index . 1 | quote }}
  {{- with $cpu }}
  - {type: cpu, metricType: Utilization, metadata: {value: {{ quote . }}}}
  {{- end }}
{{- end -}}

{{- $scaled := dict }}
{{- if .Values.scaling.edge.enabled }}{{ $_ := set $scaled (print .Release.Namespace "/" (include "seawall.name" .)) "scaling.edge" }}{{ end }}
{{- range $workload, $s := .Values.scaling.workloads }}
{{- $namespace := $s.namespace | default (dig "workloads" $workload "ready" "kubernetes" "namespace" "" $.Values.config) | default $.Release.Namespace | include "seawall.text" }}
{{- $s = merge (deepCopy $s) (dict "deployment" $workload) }}
{{- if not (regexMatch `^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$` $s.deployment) }}{{ fail (printf "scaling.workloads.%s.deployment: give the Deployment's name" $workload) }}{{ end }}
{{- $target := print $namespace "/" $s.deployment }}
{{- with get $scaled $target }}{{ fail (printf "scaling.workloads.%s: %s already scales %s, and a Deployment can have only one autoscaler" $workload . $target) }}{{ end }}
{{- $_ := set $scaled $target (print "scaling.workloads." $workload) }}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
{{ include "seawall.metadata" (list $ $s.deployment $namespace) }}
spec:
  {{- include "seawall.scaledSpec" (list $ $workload $s) | nindent 2 }}
{{- end }}

{{- if .Values.scaling.edge.enabled }}
{{- $workload := "" }}
{{- range $name, $w := .Values.config.workloads }}{{ if $w.edge }}{{ $workload = $name }}{{ end }}{{ end }}
{{- $_ := required "scaling.edge: config.workloads needs a workload with edge: true" $workload }}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
{{ include "seawall.metadata" (list . (include "seawall.name" .)) }}
spec:
  {{- include "seawall.scaledSpec" (list . $workload (set (deepCopy .Values.scaling.edge) "deployment" (include "seawall.name" .))) | nindent 2 }}
{{- end }}

{{- range $topic, $s := .Values.drain.scaling }}
{{- /* KEDA runs in another namespace, where a Service's short name means nothing. */}}
{{- $brokers := list }}
{{- range include "seawall.list" $.Values.config.kafka.brokers | fromJsonArray }}
{{- $brokers = regexReplaceAll `^([\w-]+):` . (printf "${1}.%s.svc:" $.Release.Namespace) | append $brokers }}
{{- end }}
{{- $name := include "seawall.drainName" (list $ $topic) }}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
{{ include "seawall.metadata" (list $ $name) }}
spec:
  scaleTargetRef: {name: {{ $name }}}
  # One always runs, so that no write waits for a pod to start. More than one a partition would idle.
  minReplicaCount: 1
  maxReplicaCount: {{ min $s.partitions ($s.max | default $s.partitions) }}
  triggers:
    - type: kafka
      metadata:
        bootstrapServers: {{ join "," $brokers | quote }}
        consumerGroup: {{ (get $.Values.config.drains $topic | default dict).group | default (print "seawall-" $topic) | include "seawall.text" | quote }}
        topic: {{ quote $topic }}
        lagThreshold: {{ $s.lag | default 500 | int | quote }}
        offsetResetPolicy: earliest
      {{- with $.Values.drain.authenticationRef }}
      authenticationRef: {name: {{ quote . }}}
      {{- end }}
{{- end }}
