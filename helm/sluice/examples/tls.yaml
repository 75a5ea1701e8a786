# Sluice's own Envoy faces the clients, with a certificate from cert-manager.
service: {type: LoadBalancer, port: 443}
tls:
  issuerRef: {kind: ClusterIssuer, name: internal}
  dnsNames: [llm.example.com]
tests: {url: "https://llm.example.com"}
