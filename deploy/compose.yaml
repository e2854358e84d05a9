# Put REDIS_PASSWORD, FACESTREAM_WEB_TOKEN and GRAFANA_PASSWORD in deploy/.env, then:
#   docker compose -f deploy/compose.yaml build
#   docker compose -f deploy/compose.yaml up -d --scale scan=2
name: facestream

x-process: &process
  image: facestream:0.1.0
  pull_policy: never
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  depends_on: [redis]

x-environment: &environment
  FACESTREAM_REDIS: redis://redis:6379
  FACESTREAM_REDIS_PASSWORD: &redis-password ${REDIS_PASSWORD:?set REDIS_PASSWORD in deploy/.env}
  FACESTREAM_LOG_JSON: "1"

# No container name and no published port, so that --scale works.
x-worker: &worker
  <<: *process
  environment:
    <<: *environment
    FACESTREAM_METRICS: 0.0.0.0:9470
  healthcheck:
    test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:9470/readyz', timeout=3)"]
    interval: 60s
    start_period: 20s

# Only the workers that open cameras and sinks get the settings file, and the secrets that it refers to.
x-configured-worker: &configured-worker
  <<: *worker
  env_file: [{path: secrets.env, required: false}]
  volumes: ["./config:/etc/facestream:ro", "data:/data"]

services:
  redis:
    image: redis:7.2-alpine
    # Nothing is saved: frames pass through Redis, and must not reach a disk.
    command: [redis-server, --save, "", --appendonly, "no", --maxmemory, 1gb, --maxmemory-policy, noeviction,
              --requirepass, *redis-password]
    ports: ["127.0.0.1:6379:6379"]
    restart: unless-stopped

  # Each stage depends on the next, so that they stop in this order and the last events are delivered.
  feed:
    <<: *configured-worker
    command: [worker, feed, --config, /etc/facestream/pipeline.yaml]
    depends_on: [difference]
  difference:
    <<: *worker
    command: [worker, difference]
    depends_on: [scan]
  scan:
    <<: *worker
    command: [worker, scan]
    depends_on: [verify]
  verify:
    <<: *worker
    command: [worker, verify]
    depends_on: [arbitrate]
  arbitrate:
    <<: *worker
    command: [worker, arbitrate]
    depends_on: [sink]
  sink: # one is enough, and it keeps the history
    <<: *configured-worker
    command: [worker, sink, --config, /etc/facestream/pipeline.yaml]

  web:
    <<: *process
    # One service builds the image that all of them run. `up` builds it only if it is missing: a new image
    # would restart every worker.
    build: {context: .., dockerfile: deploy/Dockerfile}
    command: [web]
    environment:
      <<: *environment
      FACESTREAM_WEB: 0.0.0.0:8470
      FACESTREAM_WEB_TOKEN: ${FACESTREAM_WEB_TOKEN:?set FACESTREAM_WEB_TOKEN in deploy/.env}
    volumes: ["data:/data"] # the history, which the sink worker writes
    ports: ["127.0.0.1:8470:8470"]

  prometheus:
    image: prom/prometheus:v3.5.0
    command: [--config.file=/etc/prometheus/compose.yml, --storage.tsdb.path=/prometheus]
    volumes: ["./prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]
    secrets: [web_token]
    ports: ["127.0.0.1:9090:9090"]
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?set GRAFANA_PASSWORD in deploy/.env}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/pipeline.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    ports: ["127.0.0.1:3000:3000"]
    restart: unless-stopped

secrets:
  web_token: {environment: FACESTREAM_WEB_TOKEN}

volumes:
  data:
  prometheus:
  grafana:
