"@type": type.googleapis.com/envoy.config.route.v3.RouteConfiguration
name: tunnels
virtual_hosts:
  - name: intercepted
    domains: $intercepted
    routes:
      - match: {connect_matcher: {}}
        route:
          cluster: egress-opened
          timeout: 0s
          upgrade_configs: [{upgrade_type: CONNECT, connect_config: {}}]
      - $notConnect
  - $allowed
  - name: refused
    domains: ["*"]
    routes:
      - match: {connect_matcher: {}}
        direct_response:
          status: 403
          body: {inline_string: "This proxy connects only to the hosts in egress.hosts and egress.tunnel.\n"}
      - $notConnect
