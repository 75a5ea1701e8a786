name: sluice
# One connection carries every call, so behind a virtual address all would reach one pod. This finds each of them.
type: STRICT_DNS
dns_lookup_family: V4_PREFERRED
dns_refresh_rate: 2s
lb_policy: LEAST_REQUEST
load_assignment:
  cluster_name: sluice
  endpoints:
    - lb_endpoints:
        - endpoint:
            address:
              socket_address: {address: $host, port_value: $port}
connect_timeout: 5s
per_connection_buffer_limit_bytes: 16777216
circuit_breakers: $circuitBreakers
typed_extension_protocol_options:
  envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
    "@type": type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
    explicit_http_config:
      http2_protocol_options:
        max_outbound_frames: 1000000000
        max_outbound_control_frames: 1000000000
        initial_stream_window_size: 1048576
        initial_connection_window_size: 268435456
