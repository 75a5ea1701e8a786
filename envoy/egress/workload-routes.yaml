"@type": type.googleapis.com/envoy.config.route.v3.RouteConfiguration
name: workloads
virtual_hosts:
  - {name: providers, domains: $domains, routes: $routes}
  # An observed request goes to the host that it names, so no other name may get that far.
  - {name: others, domains: ["*"], routes: [$misdirected]}
request_headers_to_remove: [x-sluice-cluster, x-forwarded-proto, x-envoy-external-address, x-envoy-internal]
response_headers_to_remove: [x-sluice-envoy-error]
