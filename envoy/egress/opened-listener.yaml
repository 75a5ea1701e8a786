# Inside Envoy: where the proxy sends a CONNECT to an intercepted host.
name: egress-opened
internal_listener: {}
per_connection_buffer_limit_bytes: 1048576
listener_filters: $listenerFilters
filter_chains: [$chain]
