# Envoy's own errors become JSON that the providers' SDKs can read.
mappers:
  - filter:
      and_filter:
        filters:
          - status_code_filter:
              comparison: {op: GE, value: {default_value: 400, runtime_key: sluice.unused}}
          # The processor's whole answers are local replies too, and must stay as they are.
          - extension_filter:
              name: envoy.access_loggers.extension_filters.cel
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.access_loggers.filters.cel.v3.ExpressionFilter
                expression: response.code_details.startsWith('ext_proc_error')
    headers_to_add:
      - header: {key: retry-after, value: "1"}
    body_format_override:
      json_format:
        type: error
        error:
          type: api_error
          code: processor_unavailable
          message: The gateway's processor is not running, or stopped during this call. Try again.
  - filter:
      and_filter:
        filters:
          - status_code_filter:
              comparison: {op: GE, value: {default_value: 400, runtime_key: sluice.unused}}
          - extension_filter:
              name: envoy.access_loggers.extension_filters.cel
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.access_loggers.filters.cel.v3.ExpressionFilter
                expression: $notOurAnswer
    headers_to_add: [$envoyErrorHeader]
    body_format_override:
      json_format:
        type: error
        error:
          type: api_error
          code: proxy_error
          message: "The gateway could not carry this call: %RESPONSE_CODE_DETAILS%"
