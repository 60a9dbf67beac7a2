{{- /*
A gateway gets its filter before the first pod is ready, and no way of applying a chart orders the two.
So the filter lets requests pass while the sidecar cannot be reached, until this Job has seen a pod.
*/ -}}

{{/* The Job's steps in their order, as JSON. A step waits until an object is ready, or else patches it. */}}
{{- define "seawall.joinSteps" -}}
{{- $name := include "seawall.name" . }}{{ $own := .Release.Namespace -}}
{{- $pods := dict "api" "apps/v1" "resource" "deployments" "namespace" $own "name" $name }}{{ $steps := list -}}
{{- if eq .Values.mode "envoy-gateway" -}}
  {{- $policy := dict "api" "gateway.envoyproxy.io/v1alpha1" "resource" "envoypatchpolicies" "namespace" $own "name" $name -}}
  {{- $started := merge (dict "name" (print $name "-started")) $policy -}}
  {{- $steps = list $pods (merge (dict "resource" "envoyextensionpolicies") $policy) $policy (merge (dict "patch" `{"spec":{"priority":1001}}`) $started) $started -}}
{{- else if and (eq .Values.mode "istio") (not (include "seawall.needs" . | fromYaml).failOpen) -}}
  {{- $filter := dict "api" "networking.istio.io/v1alpha3" "resource" "envoyfilters" "namespace" .Values.istio.namespace "name" (print (include "seawall.farName" .) "-starting") -}}
  {{- $steps = list $pods (set $filter "patch" `{"spec":{"workloadSelector":{"labels":{"seawall/started":"true"}}}}`) -}}
{{- end -}}
{{ toJson $steps }}
{{- end -}}

{{/* Takes the root and the steps. */}}
{{- define "seawall.joinPod" -}}
{{- $root := first . -}}
metadata:
  labels:
    {{- include "seawall.podLabels" (list $root "join" dict) | nindent 4 }}
spec:
  {{- include "seawall.pod" $root | nindent 2 }}
  {{- include "seawall.placement" $root | nindent 2 }}
  serviceAccountName: {{ include "seawall.name" $root }}-join
  restartPolicy: OnFailure
  containers:
    - name: join-gateway
      {{- include "seawall.container" $root | nindent 6 }}
      args:
        - join-gateway
        {{- range last . }}
        - {{ list (printf "/apis/%s/namespaces/%s/%s/%s" .api .namespace .resource .name) .patch | compact | join "=" | quote }}
        {{- end }}
      terminationMessagePolicy: FallbackToLogsOnError
      resources:
        requests: {cpu: 100m, memory: 128Mi}
        limits: {memory: 128Mi}
      volumeMounts:
        - {name: account, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
  volumes:
    {{- include "seawall.accountVolume" $root | nindent 4 }}
{{- end -}}

{{- with $steps := include "seawall.joinSteps" . | fromJsonArray -}}
{{- $name := printf "%s-join" (include "seawall.name" $) }}{{ $role := printf "%s-join" (include "seawall.farName" $) -}}
{{- $pod := include "seawall.joinPod" (list $ $steps) }}{{ $rules := dict -}}
{{- range $steps -}}
  {{- $rule := dict "apiGroups" (list (dir .api)) "resources" (list .resource) "resourceNames" (list .name) "verbs" (list (ternary "patch" "get" (hasKey . "patch"))) -}}
  {{- $_ := set $rules .namespace (append (dig .namespace list $rules) $rule) -}}
{{- end -}}
apiVersion: v1
kind: ServiceAccount
{{ include "seawall.metadata" (list $ $name) }}
automountServiceAccountToken: false
{{- range $namespace, $own := $rules }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "seawall.metadata" (list $ $role $namespace) }}
rules: {{ toJson $own }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
{{ include "seawall.metadata" (list $ $role $namespace) }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $role }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ quote $.Release.Namespace }}}
{{- end }}
---
# A Job's pod cannot be changed, so its digest is in the name. Other listeners are checked by a new Job too.
apiVersion: batch/v1
kind: Job
{{ include "seawall.metadata" (list $ (printf "%s-%s" $name (list $pod $.Values.envoyGateway $.Values.grpc | toJson | sha256sum | trunc 6))) }}
  annotations:
    # Argo CD runs it beside each sync. Elsewhere it is an ordinary Job.
    argocd.argoproj.io/hook: Sync
    argocd.argoproj.io/hook-delete-policy: BeforeHookCreation,HookSucceeded
spec:
  # It never gives up, since rooms are open whenever the sidecar is down until it has succeeded.
  backoffLimit: 1000000
  ttlSecondsAfterFinished: 600
  template:
    {{- $pod | nindent 4 }}
{{- end }}
