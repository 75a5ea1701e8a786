name: envoy.transport_sockets.tls
typed_config:
  "@type": type.googleapis.com/envoy.extensions.transport_sockets.tls.v3.DownstreamTlsContext
  common_tls_context:
    tls_params: {tls_minimum_protocol_version: TLSv1_2}
    alpn_protocols: [h2, http/1.1]
    tls_certificate_sds_secret_configs:
      - name: egress
        sds_config:
          path_config_source: {path: $certificateFile}
