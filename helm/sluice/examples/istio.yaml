# In an Istio mesh: with its sidecar, and attached to its ingress gateway.
istio: {sidecar: true}
attach:
  enabled: true
  from:
    - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: istio-system}}
      podSelector: {matchLabels: {istio: ingressgateway}}
# The gateway finds the pods by DNS, and a cluster's DNS may name one that has left for 30 s more.
shutdown: {delaySeconds: 40}
