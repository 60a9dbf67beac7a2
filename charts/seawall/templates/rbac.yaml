apiVersion: v1
kind: ServiceAccount
{{ include "seawall.metadata" (list . (include "seawall.name" .)) }}
automountServiceAccountToken: false
{{- range $namespace, $_ := include "seawall.watched" . | fromJson }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "seawall.metadata" (list $ (include "seawall.farName" $) $namespace) }}
rules:
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
{{ include "seawall.metadata" (list $ (include "seawall.farName" $) $namespace) }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ include "seawall.farName" $ }}}
subjects:
  - {kind: ServiceAccount, name: {{ include "seawall.name" $ }}, namespace: {{ quote $.Release.Namespace }}}
{{- end }}
