"@type": type.googleapis.com/envoy.extensions.filters.http.ext_proc.v3.ExternalProcessor
# No retry policy. It would hide the moment between a worker's death and its removal from the list, but Envoy then
# keeps a copy of each request while its answer lasts: 109 KB for an open stream in place of 86.
grpc_service:
  envoy_grpc: {cluster_name: processor}
request_attributes: $peerAttributes
failure_mode_allow: false
status_on_error: {code: ServiceUnavailable}
# One fixed set of modes. Full duplex has no buffer limit and no timeout per message, and it requires the trailers.
processing_mode:
  request_header_mode: SEND
  request_body_mode: FULL_DUPLEX_STREAMED
  request_trailer_mode: SEND
  response_header_mode: SEND
  response_body_mode: FULL_DUPLEX_STREAMED
  response_trailer_mode: SEND
# Without these, Envoy ignores a new :authority or :method, keeps a client's x-envoy-* headers, and drops the length.
mutation_rules: {allow_all_routing: true, allow_envoy: true}
allow_content_length_header: true
