# HTTPS_PROXY. It takes CONNECT alone, and only to the hosts that its routes list.
filters:
  - name: envoy.filters.network.http_connection_manager
    typed_config:
      "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
      stat_prefix: egress_proxy
      codec_type: HTTP1
      # Python before 3.12 sends its CONNECT in HTTP/1.0, with no Host.
      http_protocol_options: {accept_http_10: true}
      use_remote_address: true
      generate_request_id: false
      request_headers_timeout: $clientTimeout
      stream_idle_timeout: $idleTimeout
      common_http_protocol_options: {idle_timeout: $clientTimeout}
      upgrade_configs: [{upgrade_type: CONNECT}]
      rds:
        route_config_name: tunnels
        config_source:
          path_config_source: {path: $routesFile}
      http_filters:
        # Tells opened-listener.yaml who is connecting.
        - name: envoy.filters.http.set_filter_state
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.filters.http.set_filter_state.v3.Config
            on_request_headers:
              - object_key: envoy.filters.listener.original_dst.remote_ip
                format_string: {text_format_source: {inline_string: "%DOWNSTREAM_REMOTE_ADDRESS%"}}
                shared_with_upstream: ONCE
              - object_key: sluice.proxy_authorization
                factory_key: envoy.string
                format_string:
                  text_format_source: {inline_string: "%REQ(proxy-authorization)%"}
                  omit_empty_values: true
                skip_if_empty: true
                shared_with_upstream: ONCE
        - {name: resolve, typed_config: $resolveFilter}
        - $router
