name: egress-opened
load_assignment:
  cluster_name: egress-opened
  endpoints:
    - lb_endpoints: [{endpoint: {address: {envoy_internal_address: {server_listener_name: egress-opened}}}}]
# A pool keeps the filter state of its first user, so a shared one would give one workload's identity to the next.
connection_pool_per_downstream_connection: true
circuit_breakers: $circuitBreakers
transport_socket:
  name: envoy.transport_sockets.internal_upstream
  typed_config:
    "@type": type.googleapis.com/envoy.extensions.transport_sockets.internal_upstream.v3.InternalUpstreamTransport
    transport_socket:
      name: envoy.transport_sockets.raw_buffer
      typed_config: {"@type": type.googleapis.com/envoy.extensions.transport_sockets.raw_buffer.v3.RawBuffer}
