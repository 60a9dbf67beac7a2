# Envoy Gateway 1.9 or later, with enableEnvoyPatchPolicy and enableBackend. Install it in the Gateway's namespace.
mode: envoy-gateway
replicas: 3
envoyGateway:
  gateway: shop
  listeners: [{name: http}]

config:
  redis: {url: "redis://redis.shop.svc:6379"}
  kafka: {brokers: ["kafka.shop.svc:9092"]}
  limits:
    per-ip: {key: ip, rate: 20/s, burst: 40}
  rooms:
    sale: {capacity: 2000, rate: 100/s}
  routes:
    - {name: catalog, match: {prefix: /catalog}, limits: [per-ip], cache: {ttl: 2s, stale_while_revalidate: 30s, strip_cookies: true}}
    - {name: orders, match: {prefix: /orders, methods: [POST]}, room: sale, buffer: {topic: orders}}
    - {name: checkout, match: {prefix: /checkout}, room: sale, limits: [per-ip]}
  drains:
    orders: {url: "http://shop.shop.svc:8080"}
