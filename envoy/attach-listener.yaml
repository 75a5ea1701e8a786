# Where someone else's Envoy calls the processor. Its ext_proc streams are spread over the workers, and drained with
# the clients' own. Whoever reaches this port can say anything about a caller, so only that Envoy may reach it.
name: attach
address:
  socket_address: {address: $host, port_value: $port, ipv4_compat: $dualStack}
traffic_direction: INBOUND
enable_reuse_port: false
connection_balance_config: {exact_balance: {}}
per_connection_buffer_limit_bytes: 16777216
filter_chains:
  - filters:
      - name: envoy.filters.network.http_connection_manager
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
          stat_prefix: attach
          codec_type: HTTP2
          stream_error_on_invalid_http_message: true
          generate_request_id: false
          stream_idle_timeout: $idleTimeout
          # The other Envoy closes its own connections. Were this one to, a call could be on its way.
          common_http_protocol_options: {idle_timeout: 0s}
          http2_protocol_options: $http2
          route_config:
            virtual_hosts:
              - name: processor
                domains: ["*"]
                routes:
                  - match: {path: /envoy.service.ext_proc.v3.ExternalProcessor/Process}
                    route: {cluster: processor, timeout: 0s}
                    # That Envoy has no provider's cluster, and must never be handed a provider's credential.
                    request_headers_to_add:
                      - header: {key: x-sluice-attached, value: "true"}
          http_filters: [$router]
