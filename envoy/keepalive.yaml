# A model can think in silence for longer than a NAT gateway remembers a connection.
tcp_keepalive: {keepalive_time: 30, keepalive_interval: 10, keepalive_probes: 3}
