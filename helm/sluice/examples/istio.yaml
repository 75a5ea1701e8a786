# In an Istio mesh: with its sidecar, and attached to its ingress gateway.
istio: {sidecar: true}
attach:
  enabled: true
  from:
    - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: istio-system}}
      podSelector: {matchLabels: {istio: ingressgateway}}
