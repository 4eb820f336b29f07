# Three NATS servers, the six services and a collector. From the repository's root:
#   infra/nats/make-secrets.sh infra/secrets
#   docker compose -f docker/compose.yaml --env-file infra/secrets/passwords.env up --build
name: mendflow

x-nats: &nats
  image: nats:2.10-alpine
  command: [--config, /etc/nats/nats.conf]
  restart: unless-stopped
  env_file: ../infra/secrets/passwords.env
  configs:
    - {source: nats, target: /etc/nats/nats.conf}
    - {source: users, target: /etc/nats/users.conf}
  secrets: [ca.pem, server.pem, server.key]
  healthcheck:
    test: [CMD, wget, -q, --spider, "http://127.0.0.1:8222/healthz"]
    interval: 5s

x-node: &node
  NODE_LISTEN: 0.0.0.0:4222
  NODE_CLUSTER: 0.0.0.0:6222
  NODE_PROBES: 127.0.0.1:8222
  NODE_STORE: /data
  ROUTE_1: nats://nats-0:6222
  ROUTE_2: nats://nats-1:6222
  ROUTE_3: nats://nats-2:6222
  TLS_CA: /run/secrets/ca.pem
  TLS_CERT: /run/secrets/server.pem
  TLS_KEY: /run/secrets/server.key
  # Over all three copies. Keep it below the disks' size, so that tasks are refused in good time.
  STORE_LIMIT: ${STORE_LIMIT:-30GB}

x-service: &service
  image: mendflow
  build: {context: .., dockerfile: docker/Dockerfile}
  restart: unless-stopped
  init: true
  read_only: true
  tmpfs: [/tmp, "/home/mendflow:uid=10001"]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 45s
  secrets: [ca.pem]
  volumes: ["./project:/work:ro"]
  depends_on: [nats-0, nats-1, nats-2]
  healthcheck:
    test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8421/readyz')"]
    interval: 10s

x-bus: &bus
  MENDFLOW_NATS_URL: tls://nats-0:4222,tls://nats-1:4222,tls://nats-2:4222
  MENDFLOW_NATS_CA: /run/secrets/ca.pem
  MENDFLOW_REPLICAS: "3"

services:
  nats-0:
    <<: *nats
    environment: {<<: *node, NODE_NAME: nats-0}
    volumes: ["nats-0:/data"]
    ports: ["127.0.0.1:4222:4222"]
  nats-1:
    <<: *nats
    environment: {<<: *node, NODE_NAME: nats-1}
    volumes: ["nats-1:/data"]
    ports: ["127.0.0.1:4223:4222"]
  nats-2:
    <<: *nats
    environment: {<<: *node, NODE_NAME: nats-2}
    volumes: ["nats-2:/data"]
    ports: ["127.0.0.1:4224:4222"]

  planner:
    <<: *service
    command: [serve, planner, --probe-port, "8421"]
    deploy: {replicas: 2}
    environment:
      <<: *bus
      MENDFLOW_NATS_USER: planner
      MENDFLOW_NATS_PASSWORD: ${PLANNER_PASSWORD:?pass --env-file}
  executor:
    <<: *service
    command: [serve, executor, --probe-port, "8421"]
    deploy: {replicas: 3}
    # Providers' keys, and MENDFLOW_SECRET_* for workflows.
    env_file: [{path: ../infra/secrets/executor.env, required: false}]
    environment:
      <<: *bus
      MENDFLOW_NATS_USER: executor
      MENDFLOW_NATS_PASSWORD: ${EXECUTOR_PASSWORD:?pass --env-file}
      OTEL_EXPORTER_OTLP_ENDPOINT: http://collector:4318
  monitor:
    <<: *service
    command: [serve, monitor, --probe-port, "8421"]
    volumes: ["./project:/work:ro", "monitor:/data"]
    ports: ["127.0.0.1:8420:8420"]
    environment:
      <<: *bus
      MENDFLOW_NATS_USER: monitor
      MENDFLOW_NATS_PASSWORD: ${MONITOR_PASSWORD:?pass --env-file}
      MENDFLOW_HOST: 0.0.0.0
      MENDFLOW_ALLOWED_HOSTS: monitor
      MENDFLOW_TOKEN: ${MENDFLOW_TOKEN:?pass --env-file}
  diagnoser:
    <<: *service
    command: [serve, diagnoser, --probe-port, "8421"]
    environment:
      <<: *bus
      MENDFLOW_NATS_USER: diagnoser
      MENDFLOW_NATS_PASSWORD: ${DIAGNOSER_PASSWORD:?pass --env-file}
  repairer:
    <<: *service
    command: [serve, repairer, --probe-port, "8421"]
    environment:
      <<: *bus
      MENDFLOW_NATS_USER: repairer
      MENDFLOW_NATS_PASSWORD: ${REPAIRER_PASSWORD:?pass --env-file}
  optimizer:
    <<: *service
    command: [serve, optimizer, --probe-port, "8421"]
    environment:
      <<: *bus
      MENDFLOW_NATS_USER: optimizer
      MENDFLOW_NATS_PASSWORD: ${OPTIMIZER_PASSWORD:?pass --env-file}

  collector:
    image: otel/opentelemetry-collector:0.111.0
    command: [--config, /etc/collector.yaml]
    restart: unless-stopped
    configs: [{source: collector, target: /etc/collector.yaml}]
    ports: ["127.0.0.1:4317:4317", "127.0.0.1:4318:4318"]
    environment:
      COLLECTOR_HOST: 0.0.0.0
      MENDFLOW_URL: http://monitor:8420
      MENDFLOW_TOKEN: ${MENDFLOW_TOKEN:?pass --env-file}

configs:
  nats: {file: ../infra/nats/nats.conf}
  users: {file: ../infra/nats/users.conf}
  collector: {file: ../infra/otel-collector.yaml}

secrets:
  ca.pem: {file: ../infra/secrets/ca.pem}
  server.pem: {file: ../infra/secrets/server.pem}
  server.key: {file: ../infra/secrets/server.key}

volumes: {nats-0: {}, nats-1: {}, nats-2: {}, monitor: {}}
