# An ingress edge with everything: the four jobs, a write buffer, scaling, headroom and monitoring.
mode: edge
edge:
  upstream: shop.shop.svc:8080
  tlsSecret: shop-tls
  maxRate: 3000/s
secrets: [redis]

config:
  redis: {url: "redis://redis.shop.svc:6379", password_file: ../secrets/redis/password}
  kafka: {brokers: ["kafka.shop.svc:9092"]}
  limits:
    per-ip: {key: ip, rate: 20/s, burst: 40}
  rooms:
    sale: {capacity: 2000, rate: 100/s, workload: shop}
  workloads:
    shop:
      ready: {kubernetes: {namespace: shop, service: shop}}
      per_pod: {visitors: 50, rps: 200}
    edge:
      edge: true
      per_pod: {visitors: 20000, rps: 2000}
  routes:
    - {name: payment-callback, match: {prefix: /checkout/callback}, bypass: true}
    - {name: catalog, match: {prefix: /catalog}, limits: [per-ip], workload: shop, cache: {ttl: 2s, stale_while_revalidate: 30s, strip_cookies: true}}
    - {name: orders, match: {prefix: /orders, methods: [POST]}, room: sale, buffer: {topic: orders}}
    - {name: checkout, match: {prefix: /checkout}, room: sale, limits: [per-ip], workload: shop}
  drains:
    orders: {url: "http://shop.shop.svc:8080", rate: 200/s}

scaling:
  workloads:
    shop: {min: 0, max: 60}
  edge: {enabled: true}
drain:
  scaling:
    orders: {partitions: 12}
headroom:
  replicas: 10
  requests: {cpu: "1", memory: 1Gi}
monitoring: {serviceMonitor: true, rules: true, dashboard: true}
