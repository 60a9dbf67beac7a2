# `docker compose up` serves a stand-in for a shop at http://127.0.0.1:10000.
# /checkout has a room for one visitor, and /catalog is cached and limited.
x-seawall: &seawall
  build: .
  read_only: true
  volumes: ["data:/var/lib/seawall"]
  configs: [{source: seawall, target: /etc/seawall/seawall.yaml}]

services:
  keys:
    <<: *seawall
    command: [keygen, --output=/var/lib/seawall/keys.json]
  envoy-config:
    <<: *seawall
    command:
      - envoy-config
      - --config=/etc/seawall/seawall.yaml
      - --output=/var/lib/seawall/envoy.yaml
      - --listen=0.0.0.0:10000
      - --sidecar=seawall:9002
      - --upstream=shop:80
    depends_on: {keys: {condition: service_completed_successfully}}
  seawall:
    <<: *seawall
    command: [serve, --config=/etc/seawall/seawall.yaml]
    ports: ["127.0.0.1:9003:9003"]
    depends_on: {keys: {condition: service_completed_successfully}, redis: {condition: service_started}}
  envoy:
    image: envoyproxy/envoy:distroless-v1.40.0
    command: [--config-path, /var/lib/seawall/envoy.yaml, --disable-hot-restart, --log-level, warn]
    volumes: ["data:/var/lib/seawall:ro"]
    ports: ["127.0.0.1:10000:10000"]
    depends_on: {envoy-config: {condition: service_completed_successfully}, seawall: {condition: service_started}}
  redis:
    image: redis:7
  shop:
    image: traefik/whoami:v1.11

configs:
  seawall: {file: envoy/examples/compose-seawall.yaml}

volumes:
  data:
