name: sluice
# Off, until a route turns it on: the listener may carry other traffic.
disabled: true
typed_config:
  "@type": type.googleapis.com/envoy.extensions.filters.http.ext_proc.v3.ExternalProcessor
  grpc_service:
    envoy_grpc: {cluster_name: sluice}
  failure_mode_allow: false
  status_on_error: {code: ServiceUnavailable}
  request_attributes: $peerAttributes
  processing_mode:
    request_header_mode: SEND
    request_body_mode: FULL_DUPLEX_STREAMED
    request_trailer_mode: SEND
    response_header_mode: SEND
    response_body_mode: FULL_DUPLEX_STREAMED
    response_trailer_mode: SEND
