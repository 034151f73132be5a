# PostgreSQL, two schedulers and two executors that run the example tasks. Untested with a container engine.
#
#   cd deploy
#   for name in POSTGRES_PASSWORD CARILLON_SECRET CARILLON_ADMIN_TOKEN; do echo "$name=$(openssl rand -hex 32)"; done > .env
#   docker compose up --build
#
# Then sign in at http://127.0.0.1:7420 with the CARILLON_ADMIN_TOKEN in .env.
name: carillon

x-carillon: &carillon
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  restart: unless-stopped

x-scheduler: &scheduler
  <<: *carillon
  environment:
    CARILLON_STORE: postgres://carillon:${POSTGRES_PASSWORD:?see the top of this file}@postgres/carillon
    CARILLON_SECRET: ${CARILLON_SECRET:?see the top of this file}
    CARILLON_ADMIN_TOKEN: ${CARILLON_ADMIN_TOKEN:?see the top of this file}
  depends_on:
    postgres:
      condition: service_healthy
  healthcheck:
    test: [CMD, node, -e, "fetch('http://127.0.0.1:7420/health/ready').then((r) => process.exit(r.ok ? 0 : 1))"]
    interval: 10s

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: carillon
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?see the top of this file}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, which the server does not offer while the image is still setting it up.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=carillon]
      interval: 2s
      retries: 30

  scheduler-1:
    <<: *scheduler
    ports:
      - 127.0.0.1:7420:7420

  scheduler-2: *scheduler

  executor:
    <<: *carillon
    command: [executor, tasks.ts]
    environment:
      CARILLON_SCHEDULER: http://scheduler-1:7420,http://scheduler-2:7420
      CARILLON_SECRET: ${CARILLON_SECRET:?see the top of this file}
    volumes:
      - ../examples/tasks.ts:/app/tasks.ts:ro
    deploy:
      replicas: 2
    # The drain timeout, and time to deliver the results.
    stop_grace_period: 45s

volumes:
  postgres:
