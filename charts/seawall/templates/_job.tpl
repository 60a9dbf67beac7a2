{{/* The pod of a Job that calls the API server. It takes the root, a component, after which its account is named, and the arguments. */}}
{{- define "seawall.jobPod" -}}
{{- $root := first . }}{{ $component := index . 1 -}}
metadata:
  labels:
    {{- include "seawall.podLabels" (list $root $component dict) | nindent 4 }}
spec:
  {{- include "seawall.pod" $root | nindent 2 }}
  {{- include "seawall.placement" $root | nindent 2 }}
  serviceAccountName: {{ include "seawall.name" $root }}-{{ $component }}
  restartPolicy: OnFailure
  containers:
    - name: {{ first (last .) }}
      {{- include "seawall.container" $root | nindent 6 }}
      args: {{ last . | toJson }}
      resources:
        requests: {cpu: 100m, memory: 128Mi}
        limits: {memory: 128Mi}
      volumeMounts:
        - {name: account, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
  volumes:
    {{- include "seawall.accountVolume" $root | nindent 4 }}
{{- end -}}
