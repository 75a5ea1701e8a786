name: envoy.transport_sockets.tls
typed_config:
  "@type": type.googleapis.com/envoy.extensions.transport_sockets.tls.v3.DownstreamTlsContext
  common_tls_context:
    tls_params: {tls_minimum_protocol_version: TLSv1_2}
    alpn_protocols: [h2, http/1.1]
    # Through a file of its own, so that a new certificate leaves the listener and its connections alone.
    tls_certificate_sds_secret_configs:
      - name: front
        sds_config:
          path_config_source: {path: $certificateFile}
    # Asks clients for a certificate. One that these authorities did not issue ends the handshake; none is allowed.
    validation_context_sds_secret_config: $clientAuthorities
