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
  # One job per installation: dashboards and rules take the instances of a job for copies of each other.
  - job_name: searchmon
    static_configs:
      - targets: ["searchmon:9770"]
