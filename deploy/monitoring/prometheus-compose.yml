# Scrapes the services of docker-compose.yml, however many containers each has.
global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files:
  - rules.yml

scrape_configs:
  - job_name: olaf
    dns_sd_configs:
      - names: [controller, server, worker, generator, judge]
        type: A
        port: 9464
        refresh_interval: 5s
    relabel_configs:
      - { target_label: run, replacement: compose }
