# Scrapes `olaf train --metrics --out runs/monitored`. Paths count from this file's folder.
global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files:
  - rules.yml

scrape_configs:
  - job_name: olaf
    file_sd_configs:
      - files: [../../runs/monitored/targets/*.olaf.json] # Add further runs' folders here.
        refresh_interval: 5s
