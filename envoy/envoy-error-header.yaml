# Marks Envoy's own replies, so that the processor can tell "could not connect" from a provider's 503.
header:
  key: x-sluice-envoy-error
  # The last part may be empty, and HTTP/2 drops a value that ends in a space.
  value: "%RESPONSE_FLAGS% %RESPONSE_CODE_DETAILS% (%UPSTREAM_TRANSPORT_FAILURE_REASON%)"
