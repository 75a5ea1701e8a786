# Goes to the host that the request names: with verified TLS for an observed call, and bare for a tunnel.
name: $name
lb_policy: CLUSTER_PROVIDED
cluster_type:
  name: envoy.clusters.dynamic_forward_proxy
  typed_config:
    "@type": type.googleapis.com/envoy.extensions.clusters.dynamic_forward_proxy.v3.ClusterConfig
    dns_cache_config: $dnsCache
connect_timeout: $connectTimeout
per_connection_buffer_limit_bytes: 1048576
circuit_breakers: $circuitBreakers
upstream_connection_options: $connectionOptions
transport_socket: $transport
typed_extension_protocol_options: $protocols
