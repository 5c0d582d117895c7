# Kafka and two workers, for development: `docker compose up --build`, then --broker 127.0.0.1:9092.
# There is one copy of the data and no authentication, so the port is open to this machine only.
name: biasbreaker

services:
  kafka:
    image: apache/kafka:4.1.1
    ports:
      - "127.0.0.1:9092:9092"
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@127.0.0.1:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      # Clients go on to the address that they are told, which differs inside the network and outside it.
      KAFKA_LISTENERS: HOST://:9092,WORKERS://:19092,CONTROLLER://127.0.0.1:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,WORKERS://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,WORKERS:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: WORKERS
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    volumes:
      - kafka:/var/lib/kafka/data
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:19092", --list]
      interval: 10s
      timeout: 20s
      retries: 12
    restart: unless-stopped

  worker:
    build:
      context: .
      dockerfile: infra/Dockerfile
    environment:
      BIASBREAKER_BROKER: kafka:19092
      BIASBREAKER_AUDIT_KEY: ${BIASBREAKER_AUDIT_KEY:-}
      # So that Prometheus can reach port 6066 from this network. It is not published to the host.
      BIASBREAKER_WEB_HOST: 0.0.0.0
    depends_on:
      kafka:
        condition: service_healthy
    deploy:
      replicas: 2
    read_only: true
    tmpfs:
      - /tmp
    restart: unless-stopped

  # Started by: UPSTREAM=https://host/v1 AXES=person MODE=blind docker compose --profile gateway up --build
  gateway:
    profiles: [gateway]
    build:
      context: .
      dockerfile: infra/Dockerfile
    # Inside the container it must listen on every address. The port is open to this machine only.
    command: [gateway, "--upstream=${UPSTREAM:-}", "--axes=${AXES:-}", "--mode=${MODE:-enforce}", --host=0.0.0.0]
    ports:
      - "127.0.0.1:8400:8400"
    environment:
      BIASBREAKER_BROKER: kafka:19092
      BIASBREAKER_AUDIT_KEY: ${BIASBREAKER_AUDIT_KEY:-}
    depends_on:
      worker:
        condition: service_healthy
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as web; web.urlopen('http://127.0.0.1:8400/biasbreaker/ready')"]
      interval: 10s
    # Open streams have `drain_seconds`, 600, to finish. Then their records are sent.
    stop_grace_period: 11m
    read_only: true
    tmpfs:
      - /tmp
    restart: unless-stopped

volumes:
  kafka:
