# After production.yaml, in each region, with --set config.routing.region=NAME.
# REDIS_URL and NATS_URL are the region's own. DATABASE_URL is the same everywhere.
config:
  routing:
    region: eu-west-1
  quota:
    # Budgets learn what the other regions have spent this often.
    ledgerInterval: 15s
