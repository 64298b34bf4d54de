# Kafka, Redis, two workers and a feed of made-up customers. docs/deployment.md says how to start it.
name: dupstream

x-dupstream: &dupstream
  build: {context: .., dockerfile: deploy/Dockerfile}
  environment:
    DUPSTREAM_BROKERS: kafka:19092
    DUPSTREAM_STORE: redis://redis:6379
    DUPSTREAM_HTTP_HOST: 0.0.0.0
    DUPSTREAM_HTTP_TOKEN: ${DUPSTREAM_HTTP_TOKEN:?choose a secret for the dashboard and the API}
  depends_on:
    kafka: {condition: service_healthy}
    redis: {condition: service_healthy}

x-worker: &worker
  <<: *dupstream
  command: [worker]
  restart: unless-stopped
  stop_grace_period: 60s
  healthcheck:
    test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:6066/readyz')"]
    interval: 10s
    start_period: 60s

services:
  kafka:
    image: apache/kafka:4.1.0
    restart: unless-stopped
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:19093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: STACK
      KAFKA_LISTENERS: HOST://:9092,STACK://:19092,CONTROLLER://:19093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,STACK://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,STACK:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:19092", --list]
      interval: 10s
      timeout: 20s
      start_period: 60s

  redis:
    image: redis:8
    restart: unless-stopped
    command: [redis-server, --appendonly, "yes", --maxmemory-policy, noeviction]
    ports: ["127.0.0.1:6379:6379"]
    volumes: ["redis:/data"]
    healthcheck:
      test: [CMD-SHELL, "redis-cli ping | grep PONG"]
      interval: 5s

  worker:
    <<: *worker
    ports: ["127.0.0.1:6066:6066"]

  second-worker:
    <<: *worker
    ports: ["127.0.0.1:6067:6066"]
    depends_on:
      worker: {condition: service_healthy}  # so the first gets the topic's one partition, and shows its lag

  demo:
    <<: *dupstream
    entrypoint: [sh, -c, "python /examples/demo_records.py | dupstream feed -"]
    volumes: ["../examples:/examples:ro"]

volumes:
  kafka:
  redis:
