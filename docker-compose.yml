# One broker, MySQL, a producer and consumers. Secrets come from the environment or from .env:
#
#   printf 'MYSQL_PASSWORD=%s\nFIRSTCOME_ADMIN_KEY=%s\n' $(openssl rand -hex 24) $(openssl rand -hex 24) > .env
#   docker compose up -d --scale consumer=3

x-firstcome: &firstcome
  build: .
  restart: unless-stopped
  depends_on:
    kafka: { condition: service_healthy }
    mysql: { condition: service_healthy }
  healthcheck:
    test: [CMD, firstcome, healthcheck]
    interval: 10s
    start_period: 60s

x-cluster: &cluster
  FIRSTCOME_KAFKA: kafka:9092
  FIRSTCOME_DATABASE: mysql://firstcome:${MYSQL_PASSWORD:?set MYSQL_PASSWORD, in letters and digits}@mysql/firstcome

services:
  producer:
    <<: *firstcome
    command: producer
    ports: ["127.0.0.1:8080:8080"]
    stop_grace_period: 15s
    environment:
      <<: *cluster
      FIRSTCOME_ADMIN_KEY: ${FIRSTCOME_ADMIN_KEY:?set FIRSTCOME_ADMIN_KEY}
      FIRSTCOME_SERVICE_KEY: ${FIRSTCOME_SERVICE_KEY:-}
      FIRSTCOME_JWT_SECRET: ${FIRSTCOME_JWT_SECRET:-}

  consumer:
    <<: *firstcome
    command: consumer
    environment: *cluster
    deploy: { replicas: 2 }

  kafka:
    image: apache/kafka:4.1.2
    restart: unless-stopped
    volumes: ["kafka:/var/lib/kafka/data"]
    environment:
      # Without this, the image writes to a temporary folder and not to its volume.
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_SHARE_COORDINATOR_STATE_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "kafka:9092"]
      interval: 30s
      timeout: 20s
      start_period: 60s

  mysql:
    image: mysql:8.4
    restart: unless-stopped
    volumes: ["mysql:/var/lib/mysql"]
    environment:
      MYSQL_DATABASE: firstcome
      MYSQL_USER: firstcome
      MYSQL_PASSWORD: ${MYSQL_PASSWORD:?set MYSQL_PASSWORD, in letters and digits}
      MYSQL_RANDOM_ROOT_PASSWORD: "yes"
    healthcheck:
      test: [CMD-SHELL, 'MYSQL_PWD="$$MYSQL_PASSWORD" mysql -h 127.0.0.1 -u firstcome -e "SELECT 1" firstcome']
      interval: 10s
      start_period: 60s

volumes:
  kafka:
  mysql:
