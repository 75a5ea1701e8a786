# A route's `typed_per_filter_config`.
sluice:
  "@type": type.googleapis.com/envoy.extensions.filters.http.ext_proc.v3.ExtProcPerRoute
  overrides: {}
