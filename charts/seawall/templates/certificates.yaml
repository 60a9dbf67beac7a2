{{- if and (ne .Values.mode "edge") (ne .Values.grpc.tls "none") (not .Values.grpc.serverSecret) -}}
{{- $serverName := include "seawall.serverSecret" . -}}
{{- $clientName := include "seawall.clientSecret" . -}}
{{- $clientNamespace := ternary .Values.istio.namespace .Release.Namespace (hasPrefix "istio" .Values.mode) -}}
{{- $server := (lookup "v1" "Secret" .Release.Namespace $serverName).data -}}
{{- $client := (lookup "v1" "Secret" $clientNamespace $clientName).data -}}
{{- if not (and $server $client) -}}
  {{- /* The authority's key is thrown away, so it vouches for these two alone. */ -}}
  {{- $ca := genCA "seawall" 3650 -}}
  {{- $a := genSignedCert "seawall" nil (list (include "seawall.host" .)) 3650 $ca -}}
  {{- $b := genSignedCert "gateway" nil nil 3650 $ca -}}
  {{- $server = dict "ca.crt" (b64enc $ca.Cert) "tls.crt" (b64enc $a.Cert) "tls.key" (b64enc $a.Key) -}}
  {{- $client = dict "ca.crt" (b64enc $ca.Cert) "tls.crt" (b64enc $b.Cert) "tls.key" (b64enc $b.Key) -}}
{{- end -}}
apiVersion: v1
kind: Secret
type: kubernetes.io/tls
{{ include "seawall.metadata" (list . $serverName) }}
data: {{ toJson $server }}
---
apiVersion: v1
kind: Secret
type: kubernetes.io/tls
{{ include "seawall.metadata" (list . $clientName $clientNamespace) }}
data: {{ toJson $client }}
{{- end }}
