groups:
  - name: facestream-records
    rules:
      # Every copy of `facestream web` exports the same pipeline-wide figures, hence max and not sum.
      - record: stage:facestream_backlog_frames:max
        expr: max by (stage) (facestream_backlog_frames)
      - record: stage:facestream_frames:rate1m
        expr: sum by (stage) (rate(facestream_processing_seconds_count[1m]))
      - record: stage:facestream_queue_wait_seconds:p99_1m
        expr: histogram_quantile(0.99, sum by (stage, le) (rate(facestream_queue_wait_seconds_bucket[1m])))
      - record: stage:facestream_processing_seconds:p99_1m
        expr: histogram_quantile(0.99, sum by (stage, le) (rate(facestream_processing_seconds_bucket[1m])))
      - record: pipeline:facestream_latency_seconds:p99_1m
        expr: histogram_quantile(0.99, sum by (le) (rate(facestream_latency_seconds_bucket[1m])))
      - record: camera:facestream_frames_received:rate1m
        expr: max by (camera) (rate(facestream_camera_frames_received_total[1m]))
      - record: camera:facestream_frames_finished:rate1m
        expr: max by (camera) (rate(facestream_camera_frames_finished_total[1m]))
      - record: camera:facestream_frames_dropped:rate1m
        expr: |
          sum by (camera) (max by (camera, stage, reason) (rate(facestream_camera_frames_dropped_total[1m])))
          or 0 * camera:facestream_frames_received:rate1m
      - record: camera:facestream_frames_dropped:ratio_rate1m
        expr: |
          camera:facestream_frames_dropped:rate1m
          / (camera:facestream_frames_dropped:rate1m + camera:facestream_frames_finished:rate1m > 0)
      - record: camera:facestream_searched_pixels:ratio_rate1m
        expr: |
          sum by (camera) (rate(facestream_camera_searched_pixels_total[1m]))
          / (sum by (camera) (rate(facestream_camera_pixels_total[1m])) > 0)

  - name: facestream-alerts
    rules:
      - alert: FacestreamCameraDown
        expr: max by (camera) (facestream_camera_up) == 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: Camera {{ $labels.camera }} sends no frames.
          action: Read the cause in `facestream status`, or run `facestream check --probe`. The feed reconnects by itself.

      - alert: FacestreamStageWithoutWorker
        expr: max by (stage) (facestream_workers) == 0 and max by (stage) (facestream_workers_needed) > 0
        for: 15s
        labels: {severity: critical}
        annotations:
          summary: No {{ $labels.stage }} worker is running.
          action: Start `facestream worker {{ $labels.stage }}`, and read the last one's log to see why it stopped.

      # Measured against its own past, because a file keeps a steady backlog on purpose.
      - alert: FacestreamBacklogGrowing
        expr: |
          avg_over_time(stage:facestream_backlog_frames:max[1m]) > 10
          and avg_over_time(stage:facestream_backlog_frames:max[1m])
            > 1.2 * avg_over_time(stage:facestream_backlog_frames:max[15m])
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: Frames are piling up before {{ $labels.stage }}.
          action: Add {{ $labels.stage }} workers. `facestream status` says how many.

      - alert: FacestreamLatencyHigh
        expr: pipeline:facestream_latency_seconds:p99_1m > 0.5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: One result in a hundred comes more than half a second after its frame.
          action: Add workers to the stage that `facestream status` names as limiting.

      - alert: FacestreamFramesDropped
        expr: camera:facestream_frames_dropped:ratio_rate1m > 0.01
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Camera {{ $labels.camera }} loses more than 1% of its frames.
          action: See the reason on the camera's dashboard. For overload, add workers or lower the camera's fps.

      - alert: FacestreamSinkFailing
        expr: max by (sink) (facestream_sink_failing) == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: The sink {{ $labels.sink }} cannot deliver.
          action: Read the cause in `facestream status`, and mend the receiver or the sink's settings. It retries by itself.

      - alert: FacestreamSinkBehind
        expr: max by (sink) (facestream_sink_lag_seconds) > 60
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: The sink {{ $labels.sink }} is more than a minute behind.
          action: Make the receiver faster, or send it less, such as events and not results.

      - alert: FacestreamHistoryUnwritable
        expr: max(facestream_problem{kind="history_unwritable"}) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The history cannot be written, so visits are not being recorded.
          action: Read the cause in `facestream status`. Free some space, or mend the folder's permissions.

      - alert: FacestreamSnapshotsUnwritable
        expr: max(facestream_problem{kind="snapshots_unwritable"}) == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: Snapshots cannot be saved.
          action: Read the cause in `facestream status`. Free some space, or mend the folder's permissions.

      - alert: FacestreamSettingsRefused
        expr: max(facestream_problem{kind="edit_refused"}) == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: The configuration file is not in force, and the pipeline may not start again with it.
          action: Read the cause in `facestream status`, mend the file, and save it.

      - alert: FacestreamRedisMemoryHigh
        expr: max(facestream_redis_memory_used_bytes) / max(facestream_redis_memory_max_bytes > 0) > 0.8
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: Redis uses more than 80% of its maxmemory.
          action: Raise maxmemory, or lower the limits in pipeline.yaml. A full server drops frames.

      - alert: FacestreamRedisUnreachable
        expr: max(facestream_redis_up) == 0
        for: 15s
        labels: {severity: critical}
        annotations:
          summary: The pipeline cannot reach Redis.
          action: Start Redis or mend the network. Workers resume by themselves.

      - alert: FacestreamNotScraped
        expr: absent(facestream_redis_up)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Nothing reports on the pipeline, so most other alerts are blind.
          action: Start `facestream run` or `facestream web`, and check its address and token in Prometheus.
