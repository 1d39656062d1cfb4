# docker compose up -d
# docker compose exec recapito cat /var/lib/recapito/api-key
#
# See docs/installing.md for delivering to a receiver on the host.
name: recapito

services:
  recapito:
    build: .
    command: [serve]
    environment:
      RECAPITO_REDIS_URL: unix:///run/redis/redis.sock
      RECAPITO_ARCHIVE_URL: sqlite:///var/lib/archive/archive.db
      RECAPITO_API_KEY_FILE: /var/lib/recapito/api-key
      RECAPITO_ENCRYPTION_KEY_FILE: /var/lib/recapito/encryption-key
      RECAPITO_PUBLIC_URL: ${RECAPITO_PUBLIC_URL:-}
      RECAPITO_ALLOW_NETWORKS: ${RECAPITO_ALLOW_NETWORKS:-}
      RECAPITO_MEMORY: ${RECAPITO_MEMORY:-1GiB}
    ports:
      - 127.0.0.1:8470:8470
    extra_hosts:
      - host.docker.internal:host-gateway
    volumes:
      - keys:/var/lib/recapito:ro
      - redis:/run/redis:ro
      - archive:/var/lib/archive
    depends_on:
      keygen:
        condition: service_completed_successfully
      redis:
        condition: service_healthy
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8470/readyz"]
      interval: 5s
    stop_grace_period: 30s
    restart: unless-stopped

  # Generates the keys on first start and never overwrites them.
  keygen:
    build: .
    command: [keygen, --dir, /var/lib/recapito]
    network_mode: none
    volumes:
      - keys:/var/lib/recapito

  # Redis has no network, so it needs no password: only containers that mount its volume can connect to the socket.
  redis:
    image: redis:7.4-alpine
    command: >-
      redis-server --dir /data --port 0 --unixsocket /data/redis.sock --unixsocketperm 666
      --appendonly yes --appendfsync always --maxmemory-policy noeviction --save ""
      --auto-aof-rewrite-min-size 512mb --rdbcompression no --latency-tracking no --crash-log-enabled no
    network_mode: none
    volumes:
      - redis:/data
    healthcheck:
      test: [CMD-SHELL, "redis-cli -s /data/redis.sock ping | grep -q PONG"]
      interval: 2s
      start_period: 10m # A large data set takes time to load.
    restart: unless-stopped

volumes:
  archive:
  keys:
  redis:
