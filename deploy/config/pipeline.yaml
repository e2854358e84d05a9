# The settings of the Compose and Kubernetes deployments: see docs/configuration.md. Edits apply while running.
version: 1

cameras:
  demo:
    source: demo
  # door:
  #   source: rtsp://admin:${DOOR_PASSWORD}@door.example/stream2

# Only /data can be written.
snapshots: {folder: /data/snapshots}
