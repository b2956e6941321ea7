global:
  scrape_interval: 15s
  evaluation_interval: 15s
  external_labels:
    searchmon_url: http://127.0.0.1:9770  # where a browser finds the page; alerts link to it

rule_files: [rules.yml]

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["alertmanager:9093"]

scrape_configs:
  # The name has an address per worker and reporter: a network alias in compose, a headless Service in Kubernetes.
  - job_name: searchmon
    dns_sd_configs:
      - {names: [searchmon-all], type: A, port: 9770}
