{{- if not .Values.keys.existingSecret -}}
{{- $name := include "seawall.keysSecret" . -}}
apiVersion: v1
kind: Secret
{{ include "seawall.metadata" (list . $name) }}
  annotations:
    # Every ticket, token and buffered write rests on these.
    helm.sh/resource-policy: keep
{{- if not (include "seawall.offline" .) }}
data:
  {{- with (lookup "v1" "Secret" .Release.Namespace $name).data }}
  {{- toYaml . | nindent 2 }}
  {{- else }}
  {{- $key := dict "kty" "oct" "use" "sig" "alg" "HS256" "kid" (randAlpha 8 | lower) "k" (randBytes 32 | replace "+" "-" | replace "/" "_" | trimAll "=") }}
  keys.json: {{ dict "seawall_format" 1 "keys" (list $key) | toJson | b64enc }}
  admin.token: {{ randAlphaNum 32 | b64enc }}
  {{- end }}
{{- end }}
{{- end }}
