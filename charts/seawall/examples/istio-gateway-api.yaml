# The gateway that Istio makes for the Gateway API's Gateway shop, in the namespace shop.
# For mutual TLS, the chart lets its account list that namespace's Secrets.
mode: istio
istio:
  namespace: shop
  selector: {gateway.networking.k8s.io/gateway-name: shop}
  hosts: [shop.example]

config:
  rooms:
    sale: {capacity: 500}
  routes:
    - {name: checkout, match: {prefix: /checkout}, room: sale}
