# A redirected connection to any other host goes on as it is. One that was made to the listener's own port fits no
# chain, and is closed: passing it on would lead back here.
filter_chain_match: {destination_port: 443}
filters:
  - name: envoy.filters.network.tcp_proxy
    typed_config:
      "@type": type.googleapis.com/envoy.extensions.filters.network.tcp_proxy.v3.TcpProxy
      stat_prefix: egress_passed
      cluster: egress-passed
      idle_timeout: $idleTimeout
