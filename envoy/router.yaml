name: envoy.filters.http.router
typed_config:
  "@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router
  suppress_envoy_headers: true
  # Counters by status code, looked up by name on every call. The processor has its own.
  dynamic_stats: false
