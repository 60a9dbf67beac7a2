keys_file: keys.json

limits:
  per-ip:    {key: ip, rate: 1/s, burst: 5}
  per-token: {key: token, rate: 5/s, burst: 10}

rooms:
  sale: {}

routes:
  - name: payment-callback
    match: {prefix: /checkout/callback}
    bypass: true
  - name: catalog
    match: {prefix: /catalog}
    cache: {ttl: 5s, stale_while_revalidate: 30s, stale_if_error: 5m, strip_cookies: true}
  - name: search
    match: {prefix: /search}
    limits: [per-ip]
  - name: checkout
    match: {prefix: /checkout}
    room: sale
    limits: [per-token]
