apiVersion: 1
providers:
  - name: searchmon
    folder: searchmon
    type: file
    options:
      path: /etc/grafana/dashboards
