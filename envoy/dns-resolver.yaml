# Envoy starts once every name has resolved or failed. With the defaults, a silent name server delays that by minutes.
name: envoy.network.dns_resolver.cares
typed_config:
  "@type": type.googleapis.com/envoy.extensions.network.dns_resolver.cares.v3.CaresDnsResolverConfig
  query_timeout_seconds: 2
  query_tries: 2
