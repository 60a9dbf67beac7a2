{{/*
What tells this copy of the chart from others in its namespace: the release's name and, since a
parent chart may have several copies, any alias. Helm gives an alias as the chart's name.
*/}}
{{- define "seawall.instance" -}}
{{- $instance := .Release.Name -}}
{{- if ne .Chart.Name "seawall" -}}
  {{- $instance = print $instance "-" .Chart.Name -}}
  {{- if not (regexMatch "^[a-z0-9.-]{1,62}[a-z0-9]$" $instance) -}}
    {{- $instance = printf "%s-%s" (regexReplaceAll "[^a-z0-9]" (lower $instance) "-" | trunc 56) (sha256sum $instance | trunc 6) -}}
  {{- end -}}
{{- end -}}
{{ $instance }}
{{- end -}}

{{/* A release's name may have dots, begin with a digit, or be too long, and a Service's may not. */}}
{{- define "seawall.name" -}}
{{- $instance := include "seawall.instance" . -}}
{{- $name := ternary $instance (printf "%s-seawall" $instance) (contains "seawall" $instance) -}}
{{- if not (regexMatch "^[a-z][a-z0-9-]{0,47}$" $name) -}}
{{- $name = printf "seawall-%s-%s" (replace "." "-" $instance | trunc 33) (sha256sum $instance | trunc 6) -}}
{{- end -}}
{{ $name }}
{{- end -}}

{{/* The name of an object that lies outside the release's namespace. */}}
{{- define "seawall.farName" -}}
{{ .Release.Namespace }}-{{ include "seawall.name" . }}
{{- end -}}

{{/* The Service of the gRPC port, in full. */}}
{{- define "seawall.host" -}}
{{ include "seawall.name" . }}.{{ .Release.Namespace }}.svc.{{ .Values.clusterDomain }}
{{- end -}}

{{/* Takes the root and a component. */}}
{{- define "seawall.selector" -}}
app.kubernetes.io/name: seawall
app.kubernetes.io/instance: {{ include "seawall.instance" (first .) | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end -}}

{{- define "seawall.labels" -}}
app.kubernetes.io/name: seawall
app.kubernetes.io/instance: {{ include "seawall.instance" . | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{/* Takes the root, a name and, if it is another, a namespace. */}}
{{- define "seawall.metadata" -}}
metadata:
  name: {{ index . 1 | quote }}
  namespace: {{ slice . 2 | first | default (first .).Release.Namespace | quote }}
  labels:
    {{- include "seawall.labels" (first .) | nindent 4 }}
{{- end -}}

{{/* The same for an object that Prometheus selects. It takes the root and a name. */}}
{{- define "seawall.monitoredMetadata" -}}
{{- $root := first . -}}
metadata:
  name: {{ last . | quote }}
  namespace: {{ quote $root.Release.Namespace }}
  labels:
    {{- include "seawall.strings" (list (include "seawall.labels" $root | fromYaml) $root.Values.monitoring.labels) | nindent 4 }}
{{- end -}}

{{/* The labels of a pod. It takes the root, a component, and more labels that podLabels must not replace. */}}
{{- define "seawall.podLabels" -}}
{{- $root := first . }}{{ $component := index . 1 }}{{ $defaults := dict -}}
{{- if ne $component "drain" }}{{ $defaults = include "seawall.unmeshed" . | fromYaml }}{{ end -}}
{{ include "seawall.strings" (list $defaults $root.Values.podLabels (include "seawall.selector" (list $root $component) | fromYaml) (last .)) }}
{{- end -}}

{{/* The name of a topic's drain. A topic's own name may hold more than Kubernetes allows. */}}
{{- define "seawall.drainName" -}}
{{- $name := printf "%s-drain-%s" (include "seawall.name" (first .)) (last .) -}}
{{- if not (regexMatch "^[a-z0-9-]{1,49}[a-z0-9]$" $name) -}}
{{- $name = printf "%s-%s" (regexReplaceAll "[^a-z0-9]" (lower $name) "-" | trunc 43) (sha256sum $name | trunc 6) -}}
{{- end -}}
{{ $name }}
{{- end -}}

{{- define "seawall.hardened" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end -}}

{{/* What every container of our image has. */}}
{{- define "seawall.container" -}}
image: {{ printf "%s:%s" .Values.image.repository (default .Chart.AppVersion .Values.image.tag) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
{{ include "seawall.hardened" . }}
{{- end -}}

{{/* What every pod has. */}}
{{- define "seawall.pod" -}}
automountServiceAccountToken: false
enableServiceLinks: false
imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
securityContext:
  runAsNonRoot: true
  {{- /* OpenShift gives each namespace its own range of users and groups, and refuses any other. */}}
  {{- if not (.Capabilities.APIVersions.Has "security.openshift.io/v1") }}
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  {{- end }}
  seccompProfile: {type: RuntimeDefault}
{{- end -}}

{{- define "seawall.placement" -}}
priorityClassName: {{ .Values.priorityClassName | quote }}
nodeSelector:
  {{- include "seawall.strings" (list .Values.nodeSelector) | nindent 2 }}
tolerations: {{ toJson .Values.tolerations }}
{{- end -}}

{{/* No mesh proxy belongs in these pods: it would close connections over the streams that ext_proc resets. */}}
{{- define "seawall.unmeshed" -}}
sidecar.istio.io/inject: "false"
istio.io/dataplane-mode: none
{{- end -}}

{{- define "seawall.secretMounts" -}}
{{- range . }}
- {name: secret-{{ sha256sum . | trunc 8 }}, mountPath: /etc/seawall/secrets/{{ . }}, readOnly: true}
{{- end }}
{{- end -}}

{{- define "seawall.secretVolumes" -}}
{{- range . }}
- {name: secret-{{ sha256sum . | trunc 8 }}, secret: {secretName: {{ quote . }}, defaultMode: 288}}
{{- end }}
{{- end -}}

{{/* The service account's token as Kubernetes would mount it, for the one container that needs it. */}}
{{- define "seawall.accountVolume" -}}
- name: account
  projected:
    sources:
      - serviceAccountToken: {path: token}
      - configMap: {name: kube-root-ca.crt}
      - downwardAPI: {items: [{path: namespace, fieldRef: {fieldPath: metadata.namespace}}]}
{{- end -}}

{{/* The namespaces whose EndpointSlices are watched, as the keys of a mapping. */}}
{{- define "seawall.watched" -}}
{{- $namespaces := dict -}}
{{- range .Values.config.workloads -}}
{{- with dig "ready" "kubernetes" dict . -}}
{{- if not .kubeconfig }}{{ $_ := set $namespaces (.namespace | default $.Release.Namespace | include "seawall.text") true }}{{ end -}}
{{- end -}}
{{- end -}}
{{ toJson $namespaces }}
{{- end -}}
