# Three replicas behind nginx. From this folder:
# docker compose up --detach --wait
# docker compose exec shoal-1 shoal key      prints the key, unless you set SHOAL_API_KEY
name: shoal-replicas

x-replica: &replica
  build: ..
  environment:
    SHOAL_REDIS_URL: redis://redis:6379
    SHOAL_API_KEY: ${SHOAL_API_KEY:-}
    SHOAL_WEBHOOK_URL: ${SHOAL_WEBHOOK_URL:-}
    SHOAL_WEBHOOK_SECRET: ${SHOAL_WEBHOOK_SECRET:-}
  depends_on:
    redis:
      condition: service_healthy
  restart: unless-stopped
  stop_grace_period: 40s

# nginx looks up addresses as it starts, so it is restarted when a replica is recreated.
x-upstream: &upstream
  condition: service_healthy
  restart: true

services:
  # Each has its own name, because nginx hashes to a name and not to an address.
  shoal-1: *replica
  shoal-2: *replica
  shoal-3: *replica

  nginx:
    image: nginx:stable-alpine
    user: nginx
    entrypoint: ["nginx", "-e", "stderr", "-p", "/tmp", "-c", "/etc/nginx/shoal.conf"]
    ports:
      - "${SHOAL_PORT:-8000}:8000"
    volumes:
      - ./nginx.conf:/etc/nginx/shoal.conf:ro
    depends_on:
      shoal-1: *upstream
      shoal-2: *upstream
      shoal-3: *upstream
    restart: unless-stopped

  redis:
    extends:
      file: ../docker-compose.yml
      service: redis

volumes:
  redis:
