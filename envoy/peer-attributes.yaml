# What the processor is told about the other end of a client's connection. Unlike headers, no client can set these.
- source.address
- connection.uri_san_peer_certificate
- connection.dns_san_peer_certificate
- connection.subject_peer_certificate
