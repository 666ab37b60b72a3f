# docker compose -f workers/compose.yaml up --build --detach --scale worker=4
name: streamnb

x-streamnb: &streamnb
  build:
    context: ..
    dockerfile: workers/Dockerfile
  environment:
    STREAMNB_REDIS_URL: redis://redis:6379
  depends_on:
    redis:
      condition: service_healthy
  restart: unless-stopped
  stop_grace_period: 60s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  healthcheck:
    test:
      - CMD
      - python
      - -c
      - import urllib.request as r; r.build_opener(r.ProxyHandler({})).open("http://127.0.0.1:9464/readyz")
    interval: 10s
    timeout: 5s
    start_period: 60s

services:
  # It has no password, so it has no published port.
  redis:
    image: redis:8
    command: [redis-server, --appendonly, "yes", --maxmemory-policy, noeviction]
    volumes: ["redis:/data"]
    restart: unless-stopped
    stop_grace_period: 60s
    healthcheck:
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]
      interval: 2s
      start_period: 5m

  worker:
    <<: *streamnb
    command: [work, --metrics, "0.0.0.0:9464"]

  # Neither spamd nor the milter has a login, so only this host may reach them.
  server:
    <<: *streamnb
    command:
      [serve, --spamd, "0.0.0.0:7830", --milter, "0.0.0.0:7831", --metrics, "0.0.0.0:9464",
       --processes, "2"]
    ports: ["127.0.0.1:7830:7830", "127.0.0.1:7831:7831"]

volumes:
  redis:
