# Hands the endpoint's `tunnel` metadata, which names the provider, to tunnel-listener.yaml.
name: envoy.transport_sockets.internal_upstream
typed_config:
  "@type": type.googleapis.com/envoy.extensions.transport_sockets.internal_upstream.v3.InternalUpstreamTransport
  passthrough_metadata: [{kind: {host: {}}, name: tunnel}]
  transport_socket: $inner
