"@type": type.googleapis.com/envoy.extensions.filters.http.ext_proc.v3.ExternalProcessor
grpc_service:
  envoy_grpc: {cluster_name: processor}
  # A worker that has just died is still listed. These two failures mean that it never saw the call.
  retry_policy:
    retry_on: connect-failure,refused-stream
    num_retries: 2
    retry_back_off: {base_interval: 0.005s}
    retry_host_predicate:
      - name: envoy.retry_host_predicates.previous_hosts
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.retry.host.previous_hosts.v3.PreviousHostsPredicate
    host_selection_retry_max_attempts: 5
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
