name: allowed
domains: $domains
routes:
  - match: {connect_matcher: {}}
    route:
      cluster: egress-tunnelled
      timeout: 0s
      upgrade_configs: [{upgrade_type: CONNECT, connect_config: {}}]
  - $notConnect
