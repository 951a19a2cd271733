# OLAF on real BMv2: `docker compose up --detach --scale worker=4`. See docs/compose.md.
# The fixed addresses here are those of deploy/compose/sites.toml and generators.toml.
name: olaf

x-olaf: &olaf
  image: olaf-rl:local
  pull_policy: never # The `plan` service builds it.
  init: true
  environment:
    - OLAF_SECRET # Only if it is set.
    - OLAF_METRICS=0.0.0.0:9464
  volumes:
    - run:/olaf/run

x-health: &health
  interval: 30s
  timeout: 20s
  start_period: 120s
  start_interval: 2s

services:
  plan:
    <<: *olaf
    build:
      context: .
      dockerfile: deploy/Dockerfile
    pull_policy: build
    command: olaf plan experiment.toml -o run --sites deploy/compose/sites.toml
    network_mode: none
    volumes:
      - run:/olaf/run
      - type: bind
        source: ${OLAF_CONFIG:-./deploy/compose/cartpole.toml}
        target: /olaf/experiment.toml
        read_only: true
        bind:
          create_host_path: false

  # Holds the switch's interfaces and sets them up, so BMv2's image needs no ip, tc or ethtool.
  link:
    <<: *olaf
    command: python deploy/compose/link.py run/plan.json
    user: root
    cap_add: [NET_ADMIN]
    networks:
      access: {}
      uplink: {}
      control:
        ipv4_address: 10.177.3.2
    depends_on:
      plan:
        condition: service_completed_successfully
    healthcheck:
      <<: *health
      test: ip link show dev uplink up | grep -q .

  switch:
    image: ${BMV2_IMAGE:-p4lang/behavioral-model:latest}
    platform: linux/amd64
    init: true
    command: >-
      simple_switch_grpc --no-p4 --device-id=1 --log-console --log-level=warn
      --interface=1@to-server --interface=2@to-workers
      --interface=508@loop-out --interface=509@loop-in
      -- --grpc-server-addr 10.177.3.2:9559 --cpu-port 510
    network_mode: service:link
    depends_on:
      link:
        condition: service_healthy
        restart: true
    healthcheck:
      <<: *health
      test: python3 -c "import socket; socket.create_connection(('10.177.3.2', 9559), 5)"

  controller:
    <<: *olaf
    command: olaf role controller run/plan.json
    networks: [control]
    depends_on:
      switch:
        condition: service_healthy
    healthcheck:
      <<: *health
      test: python deploy/compose/health.py controller run/plan.json

  server:
    <<: *olaf
    command: olaf role server run/plan.json
    stop_grace_period: 30s # It saves a checkpoint.
    networks:
      uplink:
        ipv4_address: 10.177.2.3
        mac_address: "02:00:0a:b1:02:03"
      control:
        ipv4_address: 10.177.3.3
    depends_on:
      plan:
        condition: service_completed_successfully
    healthcheck:
      <<: *health
      test: python deploy/compose/health.py server run/plan.json

  worker:
    <<: *olaf
    command: olaf role worker run/plan.json --cluster 1
    scale: 2
    networks: [access, control]
    depends_on: &serving
      controller:
        condition: service_healthy
      server:
        condition: service_healthy
    healthcheck:
      <<: *health
      test: python deploy/compose/health.py worker run/plan.json

  # These two belong with OLAF_CONFIG=./deploy/compose/generators.toml.
  valkey:
    profiles: [generators]
    image: ${VALKEY_IMAGE:-valkey/valkey:9}
    command: valkey-server --bind 10.177.3.4 --protected-mode no --save ""
    networks:
      control:
        ipv4_address: 10.177.3.4
    healthcheck:
      <<: *health
      test: valkey-cli -h 10.177.3.4 ping | grep -q PONG

  generator:
    <<: *olaf
    profiles: [generators]
    command: olaf role generator run/plan.json
    scale: 3
    networks: [control]
    depends_on:
      server:
        condition: service_healthy
      valkey:
        condition: service_healthy
    healthcheck:
      <<: *health
      test: python -c "import urllib.request as u; u.urlopen('http://127.0.0.1:9464/readyz')"

  judge:
    <<: *olaf
    command: olaf role judge run/plan.json
    networks: [control]
    depends_on: *serving

# Docker hands out only the upper half of each subnet. The lower half has the fixed addresses,
# among them those at which the P4 program answers, which belong to no container.
networks:
  access:
    internal: true
    ipam:
      config: [{ subnet: 10.177.1.0/24, ip_range: 10.177.1.128/25 }]
  uplink:
    internal: true
    ipam:
      config: [{ subnet: 10.177.2.0/24, ip_range: 10.177.2.128/25 }]
  control:
    internal: true
    ipam:
      config: [{ subnet: 10.177.3.0/24, ip_range: 10.177.3.128/25 }]

volumes:
  run:
