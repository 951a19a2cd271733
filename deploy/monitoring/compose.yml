# docker compose -f docker-compose.yml -f deploy/monitoring/compose.yml up --detach
services:
  prometheus:
    image: ${PROMETHEUS_IMAGE:-prom/prometheus:latest}
    command: --config.file=/olaf/monitoring/prometheus-compose.yml
    networks: [control, default] # An internal network publishes no port.
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./deploy/monitoring:/olaf/monitoring:ro"]
