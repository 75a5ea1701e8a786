# The processor's workers, a Unix socket each. One that is taken off the list keeps its open calls and gets no new ones.
name: $name
type: EDS
eds_cluster_config:
  service_name: $service
  eds_config:
    path_config_source: {path: $workersFile}
lb_policy: LEAST_REQUEST
connect_timeout: 5s
per_connection_buffer_limit_bytes: 16777216
circuit_breakers: $circuitBreakers
typed_extension_protocol_options:
  envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
    "@type": type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
    explicit_http_config:
      http2_protocol_options: $http2
