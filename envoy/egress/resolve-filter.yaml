# Looks up the host that a request names. Routes have already checked that name.
"@type": type.googleapis.com/envoy.extensions.filters.http.dynamic_forward_proxy.v3.FilterConfig
dns_cache_config: $dnsCache
