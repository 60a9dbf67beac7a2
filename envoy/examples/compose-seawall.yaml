# The file of compose.yaml, whose network is private.
listen: {grpc: "0.0.0.0:9002", admin: "0.0.0.0:9003"}
keys_file: /var/lib/seawall/keys.json
redis: {url: "redis://redis:6379"}
limits:
  per-ip: {key: ip, rate: 20/s, burst: 40}
rooms:
  sale: {capacity: 1, session: 2m}
routes:
  - {name: catalog, match: {prefix: /catalog}, limits: [per-ip], cache: {ttl: 2s, strip_cookies: true}}
  - {name: checkout, match: {prefix: /checkout}, room: sale, limits: [per-ip]}
