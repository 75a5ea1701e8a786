# Replicas on Redis, NATS and PostgreSQL. The Secret "sluice-env" holds each env: name below, SLUICE_ADMIN_TOKEN,
# and for `helm test`, SLUICE_KEY.
secrets:
  generate: false
  env: [sluice-env]

config:
  workers: 2
  redis: env:REDIS_URL
  nats: env:NATS_URL
  database: env:DATABASE_URL
  encryption:
    keys: [{local: env:SLUICE_ENCRYPTION_KEY}] # 32 characters or more.
  ledger:
    promptHashKey: env:SLUICE_PROMPT_HASH_KEY # 32 characters or more.
    streamReplicas: 3
  providers:
    openai: {vendor: openai, apiKey: env:OPENAI_API_KEY}
    anthropic: {vendor: anthropic, apiKey: env:ANTHROPIC_API_KEY}
  models:
    chat-default:
      targets:
        - {provider: anthropic, model: claude-sonnet-4-6}
        - {provider: openai, model: gpt-5}
  teams:
    platform:
      budget: {usd: 100, per: month, atLimit: block}
      apps:
        checks: {keys: [env:SLUICE_KEY]}

gateway:
  autoscaling: {enabled: true, minReplicas: 3, maxReplicas: 60}
  resources:
    requests: {cpu: 2, memory: 1Gi}
    limits: {memory: 3Gi}
  envoyResources:
    requests: {cpu: 1500m, memory: 768Mi}
    limits: {memory: 2Gi}

batch:
  enabled: true
  autoscaling: {minReplicas: 1, maxReplicas: 10}

networkPolicy:
  adminFrom:
    - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}

monitoring: {serviceMonitor: true, rules: true, dashboard: true}
