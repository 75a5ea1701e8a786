name: envoy.transport_sockets.tls
typed_config:
  "@type": type.googleapis.com/envoy.extensions.transport_sockets.tls.v3.UpstreamTlsContext
  # Envoy keeps sessions by cluster. One that is resumed with another host would skip that host's certificate.
  max_session_keys: 0
  common_tls_context:
    tls_params: {tls_minimum_protocol_version: TLSv1_2, tls_maximum_protocol_version: TLSv1_3}
    validation_context:
      trusted_ca: {filename: $rootsFile}
