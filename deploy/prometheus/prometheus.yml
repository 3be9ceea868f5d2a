# Scrapes a coordinator on this machine:
#   prometheus --config.file deploy/prometheus/prometheus.yml
global:
  scrape_interval: 30s
  evaluation_interval: 30s
  external_labels:
    # Where a browser finds the coordinator's pages. Alerts link to them.
    gradgate_pages: http://localhost:7431

rule_files:
  - alerts.yml

scrape_configs:
  # One job for each fleet, named gradgate or gradgate-SOMETHING. List all of a fleet's coordinators:
  # they export the same values, and the rules and dashboards count each once.
  - job_name: gradgate
    static_configs:
      - targets: [localhost:7431]
    # For `gradgate server --tls DIR`, with the token from `gradgate token create NAME --role read`:
    # scheme: https
    # tls_config: {ca_file: ca.pem}
    # authorization: {credentials_file: token}
