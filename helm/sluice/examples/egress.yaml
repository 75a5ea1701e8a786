# Transparent egress, by an Istio route. docs/egress.md says how to make the CA and have pods trust it.
config:
  teams:
    shop: {apps: {web: {}}}
    platform: {apps: {checks: {keys: [env:SLUICE_KEY]}}} # For `helm test`.
egress:
  caSecret: egress-ca
  istioHosts: [api.openai.com, api.anthropic.com]
  workloads:
    search: {namespace: default, labels: {app: search}, port: 8444}
    web:
      namespace: default
      labels: {app: web}
      port: 8445
      mode: enforce
      app: shop/web
      allow: [{to: [{podSelector: {}}]}] # The pods of its own namespace.
