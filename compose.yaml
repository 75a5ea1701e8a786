# Sluice on Redis, NATS and PostgreSQL. Set the four variables below, here or in a file .env, and `docker compose up`.
name: sluice

services:
  sluice:
    build: .
    environment:
      OPENAI_API_KEY: ${OPENAI_API_KEY:?the provider's key}
      SLUICE_KEY: ${SLUICE_KEY:?a long random key for your clients}
      SLUICE_ADMIN_TOKEN: ${SLUICE_ADMIN_TOKEN:?a long random token for the console}
      REDIS_URL: redis://redis:6379
      NATS_URL: nats://nats:4222
      DATABASE_URL: postgres://sluice:${POSTGRES_PASSWORD:?letters and digits}@postgres/sluice
    configs: [{source: sluice, target: /etc/sluice/sluice.yaml}]
    volumes: [sluice:/var/lib/sluice]
    ports: ["127.0.0.1:4000:4000", "127.0.0.1:4001:4001"]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    # Open calls get ten minutes to finish.
    stop_grace_period: 11m
    restart: unless-stopped
    healthcheck:
      test: [CMD, node, -e, "fetch('http://127.0.0.1:4000/readyz').then((reply) => process.exit(reply.ok ? 0 : 1))"]
      start_period: 30s
      start_interval: 1s
    depends_on:
      redis: {condition: service_started}
      nats: {condition: service_started}
      postgres: {condition: service_healthy}

  redis:
    image: docker.io/library/redis:8.8.0
    restart: unless-stopped

  nats:
    image: docker.io/library/nats:2.11.6
    command: [--jetstream, --store_dir, /data]
    volumes: [nats:/data]
    restart: unless-stopped

  postgres:
    image: docker.io/library/postgres:15.18
    environment:
      POSTGRES_USER: sluice
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes: [postgres:/var/lib/postgresql/data]
    restart: unless-stopped
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, sluice]
      interval: 2s
      retries: 30

configs:
  sluice:
    content: |
      version: 1
      listen: 0.0.0.0:4000
      admin: {listen: 0.0.0.0:4001, token: env:SLUICE_ADMIN_TOKEN}
      redis: env:REDIS_URL
      nats: env:NATS_URL
      database: env:DATABASE_URL
      providers:
        openai: {vendor: openai, apiKey: env:OPENAI_API_KEY}
      models:
        gpt-5-mini: {targets: [{provider: openai}]}
        "*": {targets: [{provider: openai}]}
      teams:
        default:
          apps:
            default: {keys: [env:SLUICE_KEY]}

volumes:
  sluice:
  nats:
  postgres:
