name: egress
dns_lookup_family: ALL
dns_refresh_rate: 10s
dns_failure_refresh_rate: {base_interval: 1s, max_interval: 10s}
max_hosts: 4096
dns_cache_circuit_breaker: {max_pending_requests: 100000}
typed_dns_resolver_config: $resolver
