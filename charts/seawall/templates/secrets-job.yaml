{{- /* The names of the Secrets to fill, by namespace. */ -}}
{{- $secrets := dict }}{{ $args := list }}{{ $own := .Release.Namespace -}}
{{- if not .Values.keys.existingSecret -}}
  {{- $_ := set $secrets $own (list (include "seawall.keysSecret" .)) -}}
  {{- $args = printf "--keys=%s/%s" $own (include "seawall.keysSecret" .) | append $args -}}
{{- end -}}
{{- if include "seawall.ownsCertificates" . -}}
  {{- $server := include "seawall.serverSecret" . }}{{ $client := include "seawall.clientSecret" . }}{{ $gateway := include "seawall.clientNamespace" . -}}
  {{- $_ := set $secrets $own (append (dig $own list $secrets) $server) -}}
  {{- $_ = set $secrets $gateway (append (dig $gateway list $secrets) $client) -}}
  {{- $args = concat $args (list (printf "--server=%s/%s" $own $server) (printf "--client=%s/%s" $gateway $client) (print "--host=" (include "seawall.host" .))) -}}
{{- end -}}

{{- define "seawall.secretsPod" -}}
{{- $root := first . -}}
metadata:
  labels:
    {{- include "seawall.podLabels" (list $root "secrets" dict) | nindent 4 }}
spec:
  {{- include "seawall.pod" $root | nindent 2 }}
  {{- include "seawall.placement" $root | nindent 2 }}
  serviceAccountName: {{ include "seawall.name" $root }}-secrets
  restartPolicy: OnFailure
  containers:
    - name: fill-secrets
      {{- include "seawall.container" $root | nindent 6 }}
      args: {{ prepend (last .) "fill-secrets" | toJson }}
      resources:
        requests: {cpu: 100m, memory: 128Mi}
        limits: {memory: 128Mi}
      volumeMounts:
        - {name: account, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
  volumes:
    {{- include "seawall.accountVolume" $root | nindent 4 }}
{{- end -}}

{{- if and $args (include "seawall.offline" .) -}}
{{- $name := printf "%s-secrets" (include "seawall.name" .) }}{{ $role := printf "%s-secrets" (include "seawall.farName" .) -}}
{{- $pod := include "seawall.secretsPod" (list . $args) -}}
apiVersion: v1
kind: ServiceAccount
{{ include "seawall.metadata" (list . $name) }}
automountServiceAccountToken: false
{{- range $namespace, $names := $secrets }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "seawall.metadata" (list $ $role $namespace) }}
rules:
  - {apiGroups: [""], resources: [secrets], resourceNames: {{ toJson $names }}, verbs: [get, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
{{ include "seawall.metadata" (list $ $role $namespace) }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $role }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ quote $own }}}
{{- end }}
---
# A Job's pod cannot be changed, so its digest is in the name.
apiVersion: batch/v1
kind: Job
{{ include "seawall.metadata" (list . (printf "%s-%s" $name (sha256sum $pod | trunc 6))) }}
  annotations:
    # Argo CD runs it beside each sync. Elsewhere it is an ordinary Job.
    argocd.argoproj.io/hook: Sync
    argocd.argoproj.io/hook-delete-policy: BeforeHookCreation,HookSucceeded
spec:
  ttlSecondsAfterFinished: 600
  template:
    {{- $pod | nindent 4 }}
{{- end }}
