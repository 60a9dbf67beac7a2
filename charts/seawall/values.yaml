# How requests reach Seawall:
#   edge             our own Envoy, with Seawall beside it in each pod, or inside it
#   istio            an Istio gateway, by an EnvoyFilter
#   istio-ext-authz  an Istio gateway, by an AuthorizationPolicy; no cache or buffer
#   envoy-gateway    Envoy Gateway 1.9 or later, by EnvoyPatchPolicies
mode: edge

# Seawall's configuration file. The chart sets listen, keys_file, admin_token_file
# and state_dir, and on an edge cache.replay.
config: {}
# More files beside it, by name.
files: {}
# Secrets of this namespace to mount. The configuration names a key of one as
# ../secrets/SECRET/KEY.
secrets: []

keys:
  # A Secret with keys.json and admin.token. Without one, the chart makes its own
  # once, and keeps it.
  existingSecret: ""

image:
  repository: seawall
  # The default is the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# More than one needs config.redis. With scaling.edge, KEDA decides.
replicas: 1
# The volume that keeps the lines of rooms if there is no config.redis.
state:
  # The default is the cluster's.
  storageClass: ""
  size: 1Gi
# The limit must hold cache.memory and kafka.memory, where routes use them, and 256Mi more.
resources:
  requests: {cpu: 500m, memory: 640Mi}
  limits: {memory: 640Mi}
logLevel: info
# The seconds for which a pod that is going still gets new requests.
shutdownDelay: 10
# These cannot replace the chart's checksum, or the labels by which it finds its pods.
podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}

# The proxies in front of Envoy that append to X-Forwarded-For, such as a CDN.
# Under Istio it applies to the whole gateway. Envoy Gateway has its own setting.
trustedHops: 0

edge:
  # The origin, as host:port.
  upstream: ""
  upstreamTLS:
    enabled: false
    # What the origin's certificate must be for. The default is the host of upstream.
    name: ""
    # A Secret with the ca.crt of a private authority. The default is the public ones.
    caSecret: ""
  # Runs Seawall inside Envoy, and not as a sidecar. That needs Envoy 1.39 or later.
  # The one container gets the CPU and the memory of resources and edge.resources together.
  module: false
  # How long it may be silent, before a response or in the middle of one.
  upstreamTimeout: 60s
  # A Secret of type kubernetes.io/tls. With it the edge serves HTTPS, and without it HTTP.
  tlsSecret: ""
  # Opens port 80 too, which redirects to HTTPS.
  redirectHTTP: false
  # Listens on IPv6 and IPv4. The nodes must not have IPv6 switched off.
  ipv6: false
  # Takes the client's address from a network load balancer's PROXY header, which service.annotations must ask for.
  proxyProtocol: false
  # Envoy prints a line of JSON for each request.
  accessLog: false
  tracing:
    # An OpenTelemetry collector's gRPC port, as host:port.
    collector: ""
    # The share of requests that begin a trace.
    share: 1%
  image: {repository: envoyproxy/envoy, version: 1.40.0, tag: ""}
  # Envoy's worker threads.
  concurrency: 2
  # The requests that one pod takes, such as 3000/s. Envoy answers 503 to the rest, and does not queue them.
  maxRate: ""
  # Envoy also answers 503 as it nears its limit of memory.
  resources:
    requests: {cpu: "1", memory: 512Mi}
    limits: {memory: 1Gi}
  service:
    type: LoadBalancer
    annotations: {}
    # Behind a CDN, list its ranges, or a client can go round it and forge its address.
    sourceRanges: []

# The gRPC port, which a gateway calls. An edge has a Unix socket in its place.
grpc:
  # mutual, server or none.
  tls: mutual
  # Secrets with tls.crt, tls.key and ca.crt, as cert-manager makes them. Without
  # them the chart makes and keeps its own, for ten years. The server's names the
  # Service in full. Under Istio, the client's lies in the gateway's namespace.
  serverSecret: ""
  clientSecret: ""

# Has a gateway answer with Seawall's pages and reasons while the sidecar is down, and let
# config.cors.origins read its errors. The gateway's own local replies come first.
gatewayReplies: true

istio:
  # The gateway's pods.
  namespace: istio-system
  selector: {}
  # For mutual TLS, the chart lets this account of the gateway's list the Secrets of its namespace.
  # The default is NAME-istio if the selector has gateway.networking.k8s.io/gateway-name, and else none.
  serviceAccount: ""
  # Seawall sees only these hosts. One may begin with "*.".
  hosts: []
  # For istio-ext-authz: the name in meshConfig.extensionProviders.
  provider: seawall

envoyGateway:
  # A Gateway in the release's namespace, and those of its listeners that Seawall
  # serves. One that is not the Gateway's first on its port must name that one:
  #   - {name: shop, sharesPort: {first: blog, protocol: HTTPS}}
  gateway: ""
  listeners: []
  # Where its Envoys run.
  namespace: envoy-gateway-system

clusterDomain: cluster.local

networkPolicy:
  enabled: true
  # The namespaces that may reach the admin port, and the scaler's.
  monitoringNamespace: monitoring
  kedaNamespace: keda

# ScaledObjects, for KEDA.
scaling:
  # By the name of a workload in config, for example:
  #   shop: {deployment: shop, namespace: shop, min: 0, max: 60, cpu: 70}
  # cpu is 70 by default, and 0, which is no such trigger, for a workload with guards.
  # Only without that trigger, fallback is the least number of pods while Seawall gives KEDA errors.
  workloads: {}
  # Seawall's own pods, by the workload in config that has edge: true.
  edge: {enabled: false, min: 2, max: 20, cpu: 70}

# A Deployment of `extproc drain` for each topic in config.drains.
drain:
  replicas: 1
  resources:
    requests: {cpu: 100m, memory: 192Mi}
    limits: {memory: 192Mi}
  # By topic, to scale on lag, for example:
  #   orders: {partitions: 12, max: 4, lag: 500}
  scaling: {}
  # A TriggerAuthentication, for brokers that need TLS or SASL.
  authenticationRef: ""

# Pods that do nothing and give way to real ones, so that nodes are there before the rush.
headroom:
  replicas: 0
  # Make these the same as one pod of the application's.
  requests: {}
  nodeSelector: {}
  tolerations: []
  priority: -10
  # Cluster Autoscaler's --expendable-pods-priority-cutoff. It adds no node for a pod below that.
  cutoff: -10
  existingPriorityClass: ""

monitoring:
  serviceMonitor: false
  rules: false
  # A ConfigMap that Grafana's sidecar finds. It shows every release, so set this in only one.
  dashboard: false
  # For the ServiceMonitor and the PrometheusRule, so that Prometheus selects them.
  labels: {}
