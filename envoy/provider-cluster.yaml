# One address of a provider.
"@type": type.googleapis.com/envoy.config.cluster.v3.Cluster
name: $name
cluster_type: $dns
load_assignment:
  cluster_name: $name
  endpoints: [{lb_endpoints: [$endpoint]}]
connect_timeout: $connectTimeout
transport_socket: $transport
per_connection_buffer_limit_bytes: 1048576
circuit_breakers: $circuitBreakers
upstream_connection_options: $connectionOptions
typed_extension_protocol_options:
  envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
    "@type": type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
    # Below the 60 s after which many load balancers drop an idle connection, perhaps as a request leaves on it.
    common_http_protocol_options: {idle_timeout: 50s, max_headers_count: 200}
    auto_config: $negotiatedProtocol
    explicit_http_config: $plainProtocol
