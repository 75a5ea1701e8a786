# The yardstick: Envoy as a proxy and nothing more, with only the limits lifted that the works would reach.
static_resources:
  listeners:
    - address: { socket_address: { address: 127.0.0.1, port_value: LISTEN_PORT } }
      filter_chains:
        - filters:
            - name: envoy.filters.network.http_connection_manager
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                stat_prefix: plain
                route_config:
                  virtual_hosts:
                    - name: all
                      domains: ["*"]
                      routes: [{ match: { prefix: / }, route: { cluster: provider, timeout: 0s } }]
                http_filters:
                  - name: envoy.filters.http.router
                    typed_config: { "@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router }
  clusters:
    - name: provider
      circuit_breakers:
        thresholds: [{ max_connections: 100000, max_pending_requests: 100000, max_requests: 100000 }]
      load_assignment:
        cluster_name: provider
        endpoints:
          - lb_endpoints:
              - endpoint: { address: { socket_address: { address: 127.0.0.1, port_value: PROVIDER_PORT } } }
