# Behind a gateway of the Gateway API, here Envoy Gateway's.
httpRoute:
  enabled: true
  parentRefs: [{name: public, namespace: gateways}]
  hostnames: [llm.example.com]
  envoyGateway: true
networkPolicy:
  clientsFrom:
    - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: envoy-gateway-system}}
