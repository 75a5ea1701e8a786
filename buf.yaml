version: v2
modules:
  - path: proto
lint:
  use:
    - STANDARD
  # Envoy chose these names, and they must stay as it spells them.
  ignore_only:
    ENUM_VALUE_PREFIX: [proto/envoy]
    ENUM_VALUE_UPPER_SNAKE_CASE: [proto/envoy]
    ENUM_ZERO_VALUE_SUFFIX: [proto/envoy]
    RPC_REQUEST_STANDARD_NAME: [proto/envoy]
    RPC_RESPONSE_STANDARD_NAME: [proto/envoy]
    SERVICE_SUFFIX: [proto/envoy]
breaking:
  use:
    - WIRE_JSON
