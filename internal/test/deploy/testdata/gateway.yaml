# An Istio gateway before any EnvoyFilter, as far as the patches and the tests need it.
layered_runtime:
  layers: [{name: istio, static_layer: {re2.max_program_size.error_level: 32768}}]
static_resources:
  listeners:
    - address: {socket_address: {address: 127.0.0.1, port_value: $LISTEN}}
      filter_chains:
        - filters:
            - name: envoy.filters.network.http_connection_manager
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                stat_prefix: gateway
                use_remote_address: true
                # The operator's own, as an earlier EnvoyFilter would have put it in.
                local_reply_config:
                  mappers:
                    - filter: {header_filter: {header: {name: x-own-errors, present_match: true}}}
                      body: {inline_string: the gateway's own}
                route_config:
                  ignore_port_in_host_matching: true
                  virtual_hosts:
                    - name: all
                      domains: [shop.example, "*.shop.example", other.example]
                      routes: [{match: {prefix: /}, route: {cluster: origin}}]
                http_filters:
                  - name: envoy.filters.http.rbac
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.rbac.v3.RBAC
                      rules:
                        action: DENY
                        policies:
                          banned: {permissions: [{any: true}], principals: [{header: {name: x-banned, present_match: true}}]}
                  - name: envoy.filters.http.router
                    typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router}
  clusters:
    - name: origin
      load_assignment:
        cluster_name: origin
        endpoints: [{lb_endpoints: [{endpoint: {address: {socket_address: {address: 127.0.0.1, port_value: $ORIGIN}}}}]}]
    # What the DestinationRule makes of the Service.
    - name: outbound|9002||$HOST
      load_assignment:
        cluster_name: seawall
        endpoints: [{lb_endpoints: [{endpoint: {address: {socket_address: {address: 127.0.0.1, port_value: $SIDECAR}}}}]}]
      circuit_breakers: {thresholds: [{max_requests: $REQUESTS, max_pending_requests: $PENDING}]}
      typed_extension_protocol_options:
        envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
          "@type": type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
          explicit_http_config: {http2_protocol_options: {}}
      transport_socket:
        name: envoy.transport_sockets.tls
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.transport_sockets.tls.v3.UpstreamTlsContext
          common_tls_context:
            alpn_protocols: [h2]
            tls_certificates: [{certificate_chain: {inline_string: $CERT}, private_key: {inline_string: $KEY}}]
            validation_context:
              trusted_ca: {inline_string: $CA}
              match_typed_subject_alt_names: [{san_type: DNS, matcher: {exact: $SAN}}]
