apiVersion: 1
providers:
  - name: gradgate
    folder: gradgate
    type: file
    options:
      # Where deploy/grafana/dashboards is copied or mounted.
      path: /var/lib/grafana/dashboards/gradgate
