# docker compose up --detach --wait
# docker compose exec shoal shoal key      prints the key, unless you set SHOAL_API_KEY
# SHOAL_API_KEY=... docker compose --profile pipe up --detach      adds an MQTT broker and a pipe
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

  # With --profile pipe. It reads the broker below, unless you set SHOAL_PIPE_SOURCE.
  pipe:
    profiles: [pipe]
    build: .
    command: [shoal, pipe, "${SHOAL_PIPE_STREAM:-readings}"]
    environment:
      SHOAL_URL: http://shoal:8000
      SHOAL_API_KEY: ${SHOAL_API_KEY:-}
      SHOAL_PIPE_SOURCE: ${SHOAL_PIPE_SOURCE:-mqtt://mosquitto/readings/#}
      SHOAL_PIPE_TO: ${SHOAL_PIPE_TO:-}
      SHOAL_PIPE_REJECTS: ${SHOAL_PIPE_REJECTS:-}
      XDG_STATE_HOME: /data
    volumes:
      - pipe:/data
    healthcheck:
      disable: true
    depends_on:
      shoal:
        condition: service_healthy
      mosquitto:
        condition: service_started
    restart: unless-stopped
    stop_grace_period: 40s

  mosquitto:
    profiles: [pipe]
    image: eclipse-mosquitto:2.0
    ports:
      - "127.0.0.1:${MQTT_PORT:-1883}:1883"
    volumes:
      - ./deploy/mosquitto.conf:/mosquitto/config/mosquitto.conf:ro
      - mosquitto:/mosquitto/data
    restart: unless-stopped

volumes:
  mosquitto:
  pipe:
  redis:
