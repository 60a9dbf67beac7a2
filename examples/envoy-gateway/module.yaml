# Seawall inside the Envoys of the Gateway shop, in the namespace shop. It needs Envoy Gateway 1.9.
# Those Envoys run in envoy-gateway-system, so what they mount and what selects them lies there.
apiVersion: v1
kind: ConfigMap
metadata: {name: seawall, namespace: envoy-gateway-system}
data:
  seawall.yaml: |
    listen: {grpc: "127.0.0.1:9002", admin: "0.0.0.0:9003", scaler: "0.0.0.0:9004"}
    keys_file: ../keys/keys.json
    admin_token_file: ../keys/admin.token
    redis: {url: "redis://redis.shop.svc:6379"} # each of the gateway's pods is a replica
    limits:
      per-ip: {key: ip, rate: 20/s, burst: 40}
    rooms:
      sale: {capacity: 2000, rate: 100/s, workload: shop}
    workloads:
      shop: {per_pod: {visitors: 50}}
    routes:
      - {match: {prefix: /checkout/webhook}, bypass: true}
      - {match: {prefix: /catalog}, limits: [per-ip], cache: {ttl: 2s, strip_cookies: true}}
      - {match: {prefix: /checkout}, room: sale, limits: [per-ip]}
---
# The Gateway must name this in infrastructure.parametersRef, or have its settings in its own.
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: EnvoyProxy
metadata: {name: seawall, namespace: shop}
spec:
  # Without this, it would replace the GatewayClass's replicas, telemetry and Service annotations.
  mergeType: StrategicMerge
  # Never use a remote source. If its download fails, requests pass without Seawall.
  dynamicModules:
    - name: seawall
      source: {type: Local, local: {path: /opt/seawall/libseawall.so}}
      doNotClose: true
  # By default a module comes before authorization, which a cache hit would then skip.
  filterOrder:
    - {name: envoy.filters.http.geoip, before: envoy.filters.http.dynamic_modules}
    - {name: envoy.filters.http.rbac, before: envoy.filters.http.dynamic_modules}
    - {name: envoy.filters.http.local_ratelimit, before: envoy.filters.http.dynamic_modules}
    - {name: envoy.filters.http.ratelimit, before: envoy.filters.http.dynamic_modules}
  # This starts Seawall with Envoy, and lets it answer held requests when Envoy stops.
  bootstrap:
    type: Merge
    value: |
      bootstrap_extensions:
        - name: envoy.bootstrap.dynamic_modules
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.bootstrap.dynamic_modules.v3.DynamicModuleBootstrapExtension
            dynamic_module_config:
              module: {local: {filename: /opt/seawall/libseawall.so}}
              do_not_close: true
            extension_name: seawall
            extension_config:
              "@type": type.googleapis.com/google.protobuf.Struct
              value: {config: /etc/seawall/config/seawall.yaml}
  provider:
    type: Kubernetes
    kubernetes:
      envoyDeployment:
        initContainers:
          - name: copy-module
            image: seawall:0.1.0
            args: [copy, --to=/opt/seawall, /libseawall.so, /extproc]
            securityContext:
              runAsNonRoot: true
              allowPrivilegeEscalation: false
              readOnlyRootFilesystem: true
              capabilities: {drop: [ALL]}
              seccompProfile: {type: RuntimeDefault}
            volumeMounts:
              - {name: seawall-programs, mountPath: /opt/seawall}
        container:
          # Envoy's heap may take 80% of the limit. The rest must hold cache.memory, kafka.memory and 320Mi more.
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 3Gi}
          volumeMounts:
            - {name: seawall-programs, mountPath: /opt/seawall, readOnly: true}
            - {name: seawall-config, mountPath: /etc/seawall/config, readOnly: true}
            - {name: seawall-keys, mountPath: /etc/seawall/keys, readOnly: true}
        pod:
          labels: {seawall/gateway: shop}
          volumes:
            - {name: seawall-programs, emptyDir: {}}
            - {name: seawall-config, configMap: {name: seawall}}
            - {name: seawall-keys, secret: {secretName: seawall-keys}}
---
# A Gateway obeys only its oldest such policy, so merge this into any that yours has.
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: EnvoyExtensionPolicy
metadata: {name: seawall, namespace: shop}
spec:
  targetRefs: [{group: gateway.networking.k8s.io, kind: Gateway, name: shop}]
  dynamicModule:
    - name: seawall
      filterName: seawall
      config: {config: /etc/seawall/config/seawall.yaml} # the same as in the bootstrap
---
# A Gateway obeys only one such policy, so merge this into any that yours has.
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: ClientTrafficPolicy
metadata: {name: seawall, namespace: shop}
spec:
  targetRefs: [{group: gateway.networking.k8s.io, kind: Gateway, name: shop}]
  # Behind a CDN, add clientIPDetection: {xForwardedFor: {numTrustedHops: 1}}, and leave out `set` below.
  headers:
    earlyRequestHeaders:
      # Only Seawall may set these, even on an HTTPRoute that skips it.
      removeOnMatch: [{type: RegularExpression, value: "seawall[-_.](visitor|room|held|receipt|time|remaining)"}]
      # Envoy overwrites X-Forwarded-Proto unless it trusts the proxy that ended TLS.
      set: [{name: seawall-forwarded-proto, value: "%REQ(x-forwarded-proto)%"}]
---
# It has no address of its own, so no load balancer can be put before it.
apiVersion: v1
kind: Service
metadata: {name: seawall-admin, namespace: envoy-gateway-system}
spec:
  clusterIP: None
  selector: {seawall/gateway: shop}
  ports: [{name: admin, port: 9003}]
---
# KEDA's scalerAddress is seawall-scaler.envoy-gateway-system.svc:9004.
apiVersion: v1
kind: Service
metadata: {name: seawall-scaler, namespace: envoy-gateway-system}
spec:
  selector: {seawall/gateway: shop}
  ports: [{name: grpc-scaler, port: 9004}]
---
# This guards those two ports, and leaves all others open. If the pods have a policy already, add only the last two rules to it.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: seawall, namespace: envoy-gateway-system}
spec:
  podSelector: {matchLabels: {seawall/gateway: shop}}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 1, endPort: 9002}, {port: 9005, endPort: 65535}, {protocol: UDP}]
    - ports: [{port: 9003}]
      from: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}}]
    - ports: [{port: 9004}]
      from: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: keda}}}]
