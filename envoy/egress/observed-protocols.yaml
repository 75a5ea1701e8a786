envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
  "@type": type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
  upstream_http_protocol_options: {auto_sni: true, auto_san_validation: true}
  common_http_protocol_options: {idle_timeout: 50s, max_headers_count: 200}
  auto_config: $negotiatedProtocol
  explicit_http_config: $plainProtocol
