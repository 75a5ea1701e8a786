match: {prefix: /, headers: $headers, filter_state: $conditions}
route: {cluster: $cluster, timeout: 0s}
typed_per_filter_config:
  observe:
    "@type": type.googleapis.com/envoy.extensions.filters.http.ext_proc.v3.ExtProcPerRoute
    overrides:
      grpc_initial_metadata: [{key: x-sluice-observed, value: $workload}]
  resolve: {"@type": type.googleapis.com/envoy.config.route.v3.FilterConfig, config: {}}
