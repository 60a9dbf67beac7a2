{{/*
Gives the number of Seawall's own pods, or nothing if the manifest must leave that to KEDA.

Kubernetes sets a Deployment to one pod when the number leaves its manifest. So the upgrade that
turns on scaling.edge copies the number from the cluster, and later ones do too until it can
safely go. After a server-side apply, that is once the HPA has changed it. A client-side apply
can never drop it. A render that cannot see the cluster has the Job of handover.yaml instead.
*/}}
{{- define "seawall.replicas" -}}
{{- $name := include "seawall.name" . -}}
{{- if not .Values.scaling.edge.enabled -}}
  {{- int .Values.replicas -}}
{{- else -}}
  {{- with lookup "apps/v1" "Deployment" .Release.Namespace $name -}}
    {{- $inManifest := or (dig "metadata" "annotations" "seawall/replicas" "" .) (not (lookup "keda.sh/v1alpha1" "ScaledObject" $.Release.Namespace $name)) -}}
    {{- range .metadata.managedFields -}}
      {{- if and (eq .operation "Apply") (hasKey (dig "fieldsV1" "f:spec" dict .) "f:selector") -}}
        {{- $inManifest = hasKey (index .fieldsV1 "f:spec") "f:replicas" -}}
      {{- end -}}
    {{- end -}}
    {{- if $inManifest }}{{ .spec.replicas }}{{ end -}}
  {{- end -}}
{{- end -}}
{{- end -}}
