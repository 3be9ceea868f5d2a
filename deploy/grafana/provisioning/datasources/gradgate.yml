apiVersion: 1
datasources:
  - name: gradgate
    uid: gradgate
    type: prometheus
    access: proxy
    url: http://localhost:9090
    jsonData:
      # As scrape_interval in prometheus.yml.
      timeInterval: 30s
