# A site that Envoy Gateway serves before Seawall is installed. Each object does something that must go on.
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: EnvoyProxy
metadata: {name: class, namespace: envoy-gateway-system}
spec:
  provider:
    type: Kubernetes
    kubernetes:
      envoyDeployment: {replicas: 3}
      envoyService: {annotations: {load-balancer: internal}}
---
apiVersion: gateway.networking.k8s.io/v1
kind: GatewayClass
metadata: {name: eg}
spec:
  controllerName: gateway.envoyproxy.io/gatewayclass-controller
  parametersRef: {group: gateway.envoyproxy.io, kind: EnvoyProxy, name: class, namespace: envoy-gateway-system}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: shop, namespace: shop}
spec:
  gatewayClassName: eg
  tls: {backend: {clientCertificateRef: {name: site}}}
  listeners:
    - {name: blog, protocol: HTTPS, port: 443, hostname: blog.example, tls: {certificateRefs: [{name: site}]}}
    - {name: https, protocol: HTTPS, port: 443, tls: {certificateRefs: [{name: site}]}}
    - {name: http, protocol: HTTP, port: 80}
    - {name: wiki, protocol: HTTP, port: 80, hostname: wiki.example}
    - {name: outlet, protocol: HTTP, port: 80, hostname: "*.outlet.example"}
    - {name: redirect, protocol: HTTP, port: 81}
---
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: ClientTrafficPolicy
metadata: {name: shop, namespace: shop}
spec:
  targetRefs:
    - {group: gateway.networking.k8s.io, kind: Gateway, name: shop, sectionName: blog}
    - {group: gateway.networking.k8s.io, kind: Gateway, name: shop, sectionName: https}
  http3: {}
  tls: {alpnProtocols: [h2, http/1.1]}
---
apiVersion: v1
kind: Service
metadata: {name: shop, namespace: shop}
spec: {ports: [{name: http, port: 8080}, {name: mutual, port: 8443}]}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: shop, namespace: shop, labels: {kubernetes.io/service-name: shop}}
addressType: IPv4
endpoints: [{addresses: [10.0.0.1]}]
ports: [{name: http, port: 8000}, {name: mutual, port: 8443}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: BackendTLSPolicy
metadata: {name: shop, namespace: shop}
spec:
  targetRefs: [{group: "", kind: Service, name: shop, sectionName: mutual}]
  validation: {hostname: shop.example, caCertificateRefs: [{group: "", kind: Secret, name: backend}]}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: shop, namespace: shop}
spec:
  parentRefs: [{name: shop, sectionName: https}, {name: shop, sectionName: http}]
  hostnames: [shop.example]
  rules:
    - backendRefs: [{name: shop, port: 8080}]
    - matches: [{path: {value: /bank}}]
      backendRefs: [{name: shop, port: 8443}]
    - matches: [{path: {value: /checkout/moved}}]
      filters: [{type: RequestRedirect, requestRedirect: {hostname: blog.example}}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: others, namespace: shop}
spec:
  parentRefs: [{name: shop, sectionName: blog}, {name: shop, sectionName: wiki}, {name: shop, sectionName: outlet}]
  rules: [{backendRefs: [{name: shop, port: 8080}]}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: redirect, namespace: shop}
spec:
  parentRefs: [{name: shop, sectionName: redirect}]
  rules: [{filters: [{type: RequestRedirect, requestRedirect: {scheme: https}}]}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: payment, namespace: shop}
spec:
  parentRefs: [{name: shop, sectionName: https}]
  hostnames: [shop.example]
  rules: [{matches: [{path: {value: /checkout/pay}}], backendRefs: [{name: shop, port: 8080}]}]
---
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: SecurityPolicy
metadata: {name: shop, namespace: shop}
spec:
  targetRefs: [{group: gateway.networking.k8s.io, kind: Gateway, name: shop}]
  authorization:
    defaultAction: Allow
    rules: [{action: Deny, principal: {headers: [{name: x-banned, values: ["1"]}]}}]
---
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: EnvoyExtensionPolicy
metadata: {name: firewall, namespace: shop}
spec:
  targetRefs: [{group: gateway.networking.k8s.io, kind: Gateway, name: shop}]
  lua:
    - type: Inline
      inline: |
        function envoy_on_request(request)
          if request:headers():get("x-attack") then request:respond({[":status"] = "418"}, "") end
        end
---
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: EnvoyExtensionPolicy
metadata: {name: listener-and-route, namespace: shop}
spec:
  targetRefs:
    - {group: gateway.networking.k8s.io, kind: Gateway, name: shop, sectionName: http}
    - {group: gateway.networking.k8s.io, kind: HTTPRoute, name: payment}
  lua:
    - type: Inline
      inline: |
        function envoy_on_request(request)
          if request:headers():get("x-attack") then request:respond({[":status"] = "451"}, "") end
        end
---
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: EnvoyPatchPolicy
metadata: {name: by-position, namespace: shop}
spec:
  targetRef: {group: gateway.networking.k8s.io, kind: Gateway, name: shop}
  type: JSONPatch
  jsonPatches:
    - type: type.googleapis.com/envoy.config.route.v3.RouteConfiguration
      name: shop/shop/redirect
      operation: {op: add, path: /virtual_hosts/0/routes/0/response_headers_to_add/-, value: {header: {key: x-patched, value: "yes"}}}
    - type: type.googleapis.com/envoy.config.route.v3.RouteConfiguration
      name: shop/shop/http
      operation: {op: add, path: /virtual_hosts/1/response_headers_to_add/-, value: {header: {key: x-patched, value: "yes"}}}
