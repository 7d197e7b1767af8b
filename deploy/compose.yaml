# Prefect's server on PostgreSQL, and a worker that runs the checks. See docs/nightly.md.
name: tailcheck

# One image serves all three roles, so that server and client have the same version of Prefect.
x-tailcheck: &tailcheck
  build:
    context: ..
    dockerfile: deploy/Dockerfile

x-client: &client
  PREFECT_API_URL: http://server:4200/api
  PREFECT_API_AUTH_STRING: ${PREFECT_AUTH:?Set PREFECT_AUTH to user:password in deploy/.env}
  # For the links in notifications.
  PREFECT_UI_URL: http://127.0.0.1:4200

services:
  database:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: prefect
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD, in letters and digits, in deploy/.env}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, prefect]
      interval: 5s
      retries: 24

  server:
    <<: *tailcheck
    restart: unless-stopped
    command: [prefect, server, start, --host, 0.0.0.0, --port, "4200"]
    environment:
      PREFECT_SERVER_DATABASE_CONNECTION_URL: postgresql+asyncpg://prefect:${POSTGRES_PASSWORD}@database:5432/prefect
      PREFECT_SERVER_API_AUTH_STRING: ${PREFECT_AUTH}
      PREFECT_SERVER_UI_API_URL: http://127.0.0.1:4200/api
    ports:
      - 127.0.0.1:4200:4200
    depends_on:
      database: { condition: service_healthy }
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:4200/api/health')"]
      interval: 5s
      retries: 60

  # Creates the work pool and the deployments, then exits.
  register:
    <<: *tailcheck
    command:
      - sh
      - -c
      - prefect work-pool create tailcheck --type process --overwrite && prefect --no-prompt deploy --all
    working_dir: /deploy
    environment: *client
    volumes:
      - ./prefect.yaml:/deploy/prefect.yaml:ro
    depends_on:
      server: { condition: service_healthy }

  worker:
    <<: *tailcheck
    restart: unless-stopped
    init: true
    command: [prefect, worker, start, --pool, tailcheck, --type, process]
    environment: *client
    # The variables that configs name, such as ${DB_URL}.
    env_file:
      - { path: worker.env, required: false }
    volumes:
      - ${CHECKS:?Set CHECKS, the folder of configs and tables, in deploy/.env}:/checks
    depends_on:
      register: { condition: service_completed_successfully }

volumes:
  database:
