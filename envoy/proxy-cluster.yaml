name: proxy
cluster_type: $dns
load_assignment:
  cluster_name: proxy
  endpoints: [{lb_endpoints: [$endpoint]}]
connect_timeout: $connectTimeout
transport_socket: $transport
circuit_breakers: $circuitBreakers
upstream_connection_options: $connectionOptions
