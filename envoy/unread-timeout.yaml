# Relay has no backpressure, and this alone frees an ended answer that an HTTP/1.1 client does not read. Linux only.
{description: TCP_USER_TIMEOUT, level: 6, name: 18, int_value: $clientTimeoutMs, state: STATE_PREBIND}
