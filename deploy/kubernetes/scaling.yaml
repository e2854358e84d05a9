# Each stage gets the number of workers that `facestream status` says it needs, averaged over a minute: with
# AverageValue, the autoscaler divides the query's value by the threshold. A backlog is no guide, since feeders
# drop frames rather than let one grow.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: difference}
spec:
  scaleTargetRef: {name: difference}
  minReplicaCount: 1
  maxReplicaCount: 16
  triggers:
    - type: prometheus
      metricType: AverageValue
      metadata:
        serverAddress: http://prometheus-operated.monitoring.svc:9090
        query: max(avg_over_time(facestream_workers_needed{stage="difference"}[1m]))
        threshold: "1"
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: scan}
spec:
  scaleTargetRef: {name: scan}
  minReplicaCount: 1
  maxReplicaCount: 16
  triggers:
    - type: prometheus
      metricType: AverageValue
      metadata:
        serverAddress: http://prometheus-operated.monitoring.svc:9090
        query: max(avg_over_time(facestream_workers_needed{stage="scan"}[1m]))
        threshold: "1"
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: verify}
spec:
  scaleTargetRef: {name: verify}
  minReplicaCount: 1
  maxReplicaCount: 16
  triggers:
    - type: prometheus
      metricType: AverageValue
      metadata:
        serverAddress: http://prometheus-operated.monitoring.svc:9090
        query: max(avg_over_time(facestream_workers_needed{stage="verify"}[1m]))
        threshold: "1"
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: arbitrate}
spec:
  scaleTargetRef: {name: arbitrate}
  minReplicaCount: 1
  maxReplicaCount: 16
  triggers:
    - type: prometheus
      metricType: AverageValue
      metadata:
        serverAddress: http://prometheus-operated.monitoring.svc:9090
        query: max(avg_over_time(facestream_workers_needed{stage="arbitrate"}[1m]))
        threshold: "1"
