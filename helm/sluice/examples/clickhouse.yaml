# After production.yaml: calls and rollups in ClickHouse. PostgreSQL keeps the rest.
config:
  ledger:
    clickhouse: env:CLICKHOUSE_URL
