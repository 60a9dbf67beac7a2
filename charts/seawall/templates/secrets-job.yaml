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

{{- if and $args (include "seawall.offline" .) -}}
{{- $name := printf "%s-secrets" (include "seawall.name" .) }}{{ $role := printf "%s-secrets" (include "seawall.farName" .) -}}
{{- $pod := include "seawall.jobPod" (list . "secrets" (prepend $args "fill-secrets")) -}}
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
