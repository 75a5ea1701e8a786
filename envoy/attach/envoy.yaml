# A whole configuration, which runs as it is.
- static_resources:
    listeners:
      - name: gateway
        address:
          socket_address: {address: $host, port_value: $port}
        filter_chains:
          - filters:
              - name: envoy.filters.network.http_connection_manager
                typed_config:
                  "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                  stat_prefix: gateway
                  # The default is 5 minutes, and a model can think for longer.
                  stream_idle_timeout: 3600s
                  route_config:
                    virtual_hosts:
                      - name: sluice
                        domains: [$domain]
                        routes:
                          - match: {prefix: /}
                            typed_per_filter_config: $enable
                            # The processor answers every call, so only one that has missed it gets here.
                            direct_response:
                              status: 503
                              body: {inline_string: $notAttached}
                  http_filters:
                    - $filter
                    - name: envoy.filters.http.router
                      typed_config:
                        "@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router
    clusters: [$cluster]
