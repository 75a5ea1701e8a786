# With a corporate proxy, providers' clusters connect to this listener inside Envoy, which wraps each connection in a
# CONNECT. The proxy resolves the name, and TLS still runs from Envoy to the provider.
name: tunnel
internal_listener: {}
traffic_direction: OUTBOUND
filter_chains:
  - filters:
      - name: envoy.filters.network.tcp_proxy
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.filters.network.tcp_proxy.v3.TcpProxy
          stat_prefix: tunnel
          cluster: proxy
          idle_timeout: $idleTimeout
          tunneling_config:
            hostname: "%DYNAMIC_METADATA(tunnel:authority)%"
            headers_to_add: [$authorization]
