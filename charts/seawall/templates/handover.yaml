{{- /*
Where a render cannot see the cluster, it cannot copy the number of pods as _replicas.tpl does.
This Job runs before Argo CD applies the Deployment, and makes it safe to leave that number out.
*/ -}}
{{- if and .Values.scaling.edge.enabled (include "seawall.offline" .) -}}
{{- $deployment := include "seawall.name" . }}{{ $name := print $deployment "-handover" -}}
{{- $pod := include "seawall.jobPod" (list . "handover" (list "hand-over" (printf "%s/%s" .Release.Namespace $deployment))) -}}
{{- $hook := "annotations: {argocd.argoproj.io/hook: PreSync, argocd.argoproj.io/hook-delete-policy: 'BeforeHookCreation,HookSucceeded'}" -}}
apiVersion: v1
kind: ServiceAccount
{{ include "seawall.metadata" (list . $name) }}
  {{ $hook }}
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "seawall.metadata" (list . $name) }}
  {{ $hook }}
rules:
  - {apiGroups: [apps], resources: [deployments], resourceNames: [{{ $deployment }}], verbs: [get, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
{{ include "seawall.metadata" (list . $name) }}
  {{ $hook }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ quote .Release.Namespace }}}
---
# A Job's pod cannot be changed, so its digest is in the name.
apiVersion: batch/v1
kind: Job
{{ include "seawall.metadata" (list . (printf "%s-%s" $name (sha256sum $pod | trunc 5))) }}
  {{ $hook }}
spec:
  ttlSecondsAfterFinished: 600
  template:
    {{- $pod | nindent 4 }}
{{- end }}
