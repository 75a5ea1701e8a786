name: envoy.cluster.dns
typed_config:
  "@type": type.googleapis.com/envoy.extensions.clusters.dns.v3.DnsCluster
  # Providers' addresses rotate. As one logical host they keep their connections, and IPv4 and IPv6 race.
  all_addresses_in_single_endpoint: true
  dns_lookup_family: ALL
  dns_refresh_rate: 10s
  dns_failure_refresh_rate: {base_interval: 1s, max_interval: 10s}
  typed_dns_resolver_config: $resolver
