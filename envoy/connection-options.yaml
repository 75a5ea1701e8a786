# A model can think in silence for longer than a NAT gateway remembers a connection.
tcp_keepalive: {keepalive_time: 30, keepalive_interval: 10, keepalive_probes: 3}
# Of several failed addresses Envoy reports the last. On a network without IPv6, the one that tells something is IPv4.
happy_eyeballs_config: {first_address_family_version: V6}
