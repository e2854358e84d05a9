# For `facestream run` on this machine:
#   prometheus --config.file deploy/prometheus/prometheus.yml --web.listen-address 127.0.0.1:9090
# If FACESTREAM_WEB_TOKEN is set, copy this folder elsewhere, and write the token into the copy's `web-token`.
global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files: [rules.yml]

scrape_configs:
  - job_name: facestream
    authorization: {type: Bearer, credentials_file: web-token}
    static_configs:
      - targets: ["127.0.0.1:8470"]

  - job_name: facestream-workers
    http_sd_configs:
      - url: http://127.0.0.1:8470/targets
        authorization: {type: Bearer, credentials_file: web-token}
        refresh_interval: 5s
