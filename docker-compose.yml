# docker compose up --detach --wait
# docker compose exec shoal shoal key      prints the key, unless you set SHOAL_API_KEY
name: shoal

services:
  shoal:
    build: .
    ports:
      - "${SHOAL_PORT:-8000}:8000"
    environment:
      SHOAL_REDIS_URL: redis://redis:6379
      SHOAL_API_KEY: ${SHOAL_API_KEY:-}
      SHOAL_WEBHOOK_URL: ${SHOAL_WEBHOOK_URL:-}
      SHOAL_WEBHOOK_SECRET: ${SHOAL_WEBHOOK_SECRET:-}
      SHOAL_WORKERS: ${SHOAL_WORKERS:-1}
    depends_on:
      redis:
        condition: service_healthy
    restart: unless-stopped
    stop_grace_period: 40s

  redis:
    image: redis:7.2-alpine
    command:
      - redis-server
      - --appendonly
      - "yes"
      - --appendfsync
      - always
      - --maxmemory-policy
      - noeviction
      - --save
      - ""
    volumes:
      - redis:/data
    healthcheck:
      test: ["CMD-SHELL", "redis-cli ping | grep -q PONG"]
      interval: 2s
      start_period: 5m
    restart: unless-stopped

volumes:
  redis:
