name: envoy.transport_sockets.tls
typed_config:
  "@type": type.googleapis.com/envoy.extensions.transport_sockets.tls.v3.UpstreamTlsContext
  sni: $serverName
  common_tls_context:
    tls_params: {tls_minimum_protocol_version: TLSv1_2, tls_maximum_protocol_version: TLSv1_3}
    # Envoy verifies nothing unless told to, and with the authorities alone it accepts any name.
    validation_context:
      trusted_ca: $authorities
      match_typed_subject_alt_names:
        - {san_type: $nameType, matcher: {exact: $host}}
