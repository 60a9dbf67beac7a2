# An edge with Seawall inside Envoy, in one container.
edge:
  upstream: shop.shop.svc:8080
  module: true
replicas: 2
config:
  redis: {url: "redis://redis.shop.svc:6379"}
  limits:
    per-ip: {key: ip, rate: 20/s, burst: 40}
  rooms:
    sale: {capacity: 500}
  routes:
    - {match: {prefix: /catalog}, limits: [per-ip], cache: {ttl: 2s, strip_cookies: true}}
    - {match: {prefix: /checkout}, room: sale}
