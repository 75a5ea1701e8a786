# Marks Envoy's own replies, so that the processor can tell "could not connect" from a provider's 503.
header:
  key: x-sluice-envoy-error
  value: "%RESPONSE_FLAGS% %RESPONSE_CODE_DETAILS% %UPSTREAM_TRANSPORT_FAILURE_REASON%"
