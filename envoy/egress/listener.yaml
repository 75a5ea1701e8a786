# A port on which intercepted traffic arrives.
name: $name
address:
  socket_address: {address: $host, port_value: $port, ipv4_compat: $dualStack}
traffic_direction: INBOUND
enable_reuse_port: false
connection_balance_config: {exact_balance: {}}
per_connection_buffer_limit_bytes: 1048576
socket_options: $socketOptions
listener_filters: $listenerFilters
# Where the server speaks first, as in SSH on port 443, no TLS greeting ever comes.
listener_filters_timeout: 5s
continue_on_listener_filters_timeout: true
filter_chains: $chains
