# promtool test rules deploy/prometheus/rules.test.yml
rule_files: [rules.yml]
evaluation_interval: 15s
group_eval_order: [facestream-records, facestream-alerts]

tests:
  - name: a camera that stays down alerts, and one that blinks does not
    interval: 15s
    input_series:
      - {series: 'facestream_camera_up{camera="door"}', values: 1 1 0x10}
      - {series: 'facestream_camera_up{camera="yard"}', values: 1 1 1 1 1 1 0 0 0 1x4}
    alert_rule_test:
      - {eval_time: 1m, alertname: FacestreamCameraDown}
      - eval_time: 2m
        alertname: FacestreamCameraDown
        exp_alerts:
          - exp_labels: {camera: door, severity: warning}
            exp_annotations:
              summary: Camera door sends no frames.
              action: Read the cause in `facestream status`, or run `facestream check --probe`. The feed reconnects by itself.

  - name: only a stage that needs a worker and has none alerts
    interval: 15s
    input_series:
      - {series: 'facestream_workers{stage="scan"}', values: 2 2 0x4}
      - {series: 'facestream_workers{stage="verify"}', values: 1x6}
      - {series: 'facestream_workers{stage="difference"}', values: 0x6}
      - {series: 'facestream_workers_needed{stage="scan"}', values: 1x6}
      - {series: 'facestream_workers_needed{stage="verify"}', values: 1x6}
      - {series: 'facestream_workers_needed{stage="difference"}', values: 0x6}
    alert_rule_test:
      - {eval_time: 30s, alertname: FacestreamStageWithoutWorker}
      - eval_time: 45s
        alertname: FacestreamStageWithoutWorker
        exp_alerts:
          - exp_labels: {stage: scan, severity: critical}
            exp_annotations:
              summary: No scan worker is running.
              action: Start `facestream worker scan`, and read the last one's log to see why it stopped.

  - name: a growing backlog alerts, and a steady one does not
    interval: 15s
    input_series:
      - {series: 'facestream_backlog_frames{stage="scan"}', values: 0x20 0+5x20}
      - {series: 'facestream_backlog_frames{stage="verify"}', values: 60x41}
    alert_rule_test:
      - {eval_time: 5m, alertname: FacestreamBacklogGrowing}
      - eval_time: 10m
        alertname: FacestreamBacklogGrowing
        exp_alerts:
          - exp_labels: {stage: scan, severity: warning}
            exp_annotations:
              summary: Frames are piling up before scan.
              action: Add scan workers. `facestream status` says how many.

  - name: latency alerts once a tenth of the results have been slow for five minutes
    interval: 15s
    input_series:
      - {series: 'facestream_latency_seconds_bucket{le="0.05"}', values: 0+100x28 2890+90x30}
      - {series: 'facestream_latency_seconds_bucket{le="1.0"}', values: 0+100x59}
      - {series: 'facestream_latency_seconds_bucket{le="+Inf"}', values: 0+100x59}
    alert_rule_test:
      - {eval_time: 7m, alertname: FacestreamLatencyHigh}
      - eval_time: 14m
        alertname: FacestreamLatencyHigh
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: One result in a hundred comes more than half a second after its frame.
              action: Add workers to the stage that `facestream status` names as limiting.

  - name: drops add up over their reasons, and a camera without any has a share of zero
    interval: 15s
    input_series:
      - {series: 'facestream_camera_frames_received_total{camera="door"}', values: 0+120x30}
      - {series: 'facestream_camera_frames_finished_total{camera="door"}', values: 0+90x30}
      - {series: 'facestream_camera_frames_dropped_total{camera="door",stage="feed",reason="full"}', values: 0+15x30}
      - {series: 'facestream_camera_frames_dropped_total{camera="door",stage="scan",reason="old"}', values: 0+15x30}
      - {series: 'facestream_camera_frames_received_total{camera="yard"}', values: 0+120x30}
      - {series: 'facestream_camera_frames_finished_total{camera="yard"}', values: 0+120x30}
    promql_expr_test:
      - expr: camera:facestream_frames_dropped:ratio_rate1m * 100
        eval_time: 5m
        exp_samples:
          - {labels: '{camera="door"}', value: 25}
          - {labels: '{camera="yard"}', value: 0}
    alert_rule_test:
      - eval_time: 7m
        alertname: FacestreamFramesDropped
        exp_alerts:
          - exp_labels: {camera: door, severity: warning}
            exp_annotations:
              summary: Camera door loses more than 1% of its frames.
              action: See the reason on the camera's dashboard. For overload, add workers or lower the camera's fps.

  - name: trouble with a sink, a disk or the file alerts when it lasts, and not when it passes
    interval: 15s
    input_series:
      - {series: 'facestream_sink_failing{sink="hook"}', values: 0 1 0 0 1x12}
      - {series: 'facestream_sink_lag_seconds{sink="hook"}', values: 0 90 0 0 90x12}
      - {series: 'facestream_problem{kind="history_unwritable"}', values: 0 1 0 0 1x12}
      - {series: 'facestream_problem{kind="snapshots_unwritable"}', values: 0 1 0 0 1x12}
      - {series: 'facestream_problem{kind="edit_refused"}', values: 0 1 0 0 1x12}
    alert_rule_test:
      - {eval_time: 1m30s, alertname: FacestreamSinkFailing}
      - eval_time: 4m
        alertname: FacestreamSinkFailing
        exp_alerts:
          - exp_labels: {sink: hook, severity: warning}
            exp_annotations:
              summary: The sink hook cannot deliver.
              action: Read the cause in `facestream status`, and mend the receiver or the sink's settings. It retries by itself.
      - {eval_time: 1m30s, alertname: FacestreamSinkBehind}
      - eval_time: 4m
        alertname: FacestreamSinkBehind
        exp_alerts:
          - exp_labels: {sink: hook, severity: warning}
            exp_annotations:
              summary: The sink hook is more than a minute behind.
              action: Make the receiver faster, or send it less, such as events and not results.
      - {eval_time: 1m30s, alertname: FacestreamHistoryUnwritable}
      - eval_time: 4m
        alertname: FacestreamHistoryUnwritable
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: The history cannot be written, so visits are not being recorded.
              action: Read the cause in `facestream status`. Free some space, or mend the folder's permissions.
      - {eval_time: 1m30s, alertname: FacestreamSnapshotsUnwritable}
      - eval_time: 4m
        alertname: FacestreamSnapshotsUnwritable
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Snapshots cannot be saved.
              action: Read the cause in `facestream status`. Free some space, or mend the folder's permissions.
      - {eval_time: 1m30s, alertname: FacestreamSettingsRefused}
      - eval_time: 4m
        alertname: FacestreamSettingsRefused
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The configuration file is not in force, and the pipeline may not start again with it.
              action: Read the cause in `facestream status`, mend the file, and save it.

  - name: Redis memory alerts near its limit, and never without one
    interval: 15s
    input_series:
      - {series: facestream_redis_memory_used_bytes, values: 900x40}
      - {series: facestream_redis_memory_max_bytes, values: 0x12 2000x12 1000x14}
    alert_rule_test:
      - {eval_time: 3m, alertname: FacestreamRedisMemoryHigh}
      - {eval_time: 6m, alertname: FacestreamRedisMemoryHigh}
      - eval_time: 10m
        alertname: FacestreamRedisMemoryHigh
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Redis uses more than 80% of its maxmemory.
              action: Raise maxmemory, or lower the limits in pipeline.yaml. A full server drops frames.

  - name: a lost Redis and a lost exporter each have their own alert
    interval: 15s
    input_series:
      - {series: facestream_redis_up, values: 1 1 0x3 stale}
    alert_rule_test:
      - {eval_time: 1m, alertname: FacestreamNotScraped}
      - eval_time: 1m
        alertname: FacestreamRedisUnreachable
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: The pipeline cannot reach Redis.
              action: Start Redis or mend the network. Workers resume by themselves.
      - eval_time: 3m
        alertname: FacestreamNotScraped
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: Nothing reports on the pipeline, so most other alerts are blind.
              action: Start `facestream run` or `facestream web`, and check its address and token in Prometheus.

  - name: stage and camera figures add up over workers
    interval: 15s
    input_series:
      - {series: 'facestream_processing_seconds_count{stage="scan",instance="a"}', values: 0+150x8}
      - {series: 'facestream_processing_seconds_count{stage="scan",instance="b"}', values: 0+300x8}
      - {series: 'facestream_processing_seconds_bucket{stage="scan",le="0.002"}', values: 0+150x8}
      - {series: 'facestream_processing_seconds_bucket{stage="scan",le="+Inf"}', values: 0+150x8}
      - {series: 'facestream_queue_wait_seconds_bucket{stage="scan",le="0.001"}', values: 0+150x8}
      - {series: 'facestream_queue_wait_seconds_bucket{stage="scan",le="+Inf"}', values: 0+150x8}
      - {series: 'facestream_camera_pixels_total{camera="door"}', values: 0+600x8}
      - {series: 'facestream_camera_searched_pixels_total{camera="door"}', values: 0+150x8}
    promql_expr_test:
      - expr: round(stage:facestream_frames:rate1m)
        eval_time: 2m
        exp_samples: [{labels: '{stage="scan"}', value: 30}]
      - expr: round(stage:facestream_processing_seconds:p99_1m * 1e6)
        eval_time: 2m
        exp_samples: [{labels: '{stage="scan"}', value: 1980}]
      - expr: round(stage:facestream_queue_wait_seconds:p99_1m * 1e6)
        eval_time: 2m
        exp_samples: [{labels: '{stage="scan"}', value: 990}]
      - expr: round(camera:facestream_searched_pixels:ratio_rate1m * 100)
        eval_time: 2m
        exp_samples: [{labels: '{camera="door"}', value: 25}]
