name: egress-passed
type: ORIGINAL_DST
lb_policy: CLUSTER_PROVIDED
connect_timeout: $connectTimeout
circuit_breakers: $circuitBreakers
upstream_bind_config:
  # Rules that fail to exempt the gateway would send each of these connections back to it, without end. They leave
  # with fewer hops than any client has left, and the listener drops such packets. Unlike a mark, that takes no privilege.
  socket_options:
    - {description: IP_TTL, level: 0, name: 2, int_value: 48, ip_version: SOCKET_IP_VERSION_IPV4}
    - {description: IPV6_UNICAST_HOPS, level: 41, name: 16, int_value: 48, ip_version: SOCKET_IP_VERSION_IPV6}
