# Over TLS: HTTP/2 where the provider offers it, else HTTP/1.1.
http_protocol_options: {}
http2_protocol_options:
  # Bounds how many answers one lost connection cuts.
  max_concurrent_streams: 100
  initial_stream_window_size: 1048576
  initial_connection_window_size: 16777216
