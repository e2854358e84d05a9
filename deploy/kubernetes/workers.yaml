# What the workers share is in the *.patch.yaml files. KEDA sets the replicas of the four middle stages.
apiVersion: apps/v1
kind: Deployment
metadata: {name: feed, labels: {role: worker}}
spec:
  selector: {matchLabels: {worker: feed}}
  template:
    metadata: {labels: {role: worker, worker: feed}}
    spec:
      containers:
        - name: facestream
          args: [worker, feed, --config, /etc/facestream/pipeline.yaml]
          resources: {requests: {cpu: "1", memory: 512Mi}, limits: {memory: 2Gi}}  # grows with its cameras
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: difference, labels: {role: worker}}
spec:
  selector: {matchLabels: {worker: difference}}
  template:
    metadata: {labels: {role: worker, worker: difference}}
    spec:
      containers:
        - name: facestream
          args: [worker, difference]
          resources: {requests: {cpu: 500m, memory: 160Mi}, limits: {memory: 768Mi}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: scan, labels: {role: worker}}
spec:
  selector: {matchLabels: {worker: scan}}
  template:
    metadata: {labels: {role: worker, worker: scan}}
    spec:
      containers:
        - name: facestream
          args: [worker, scan]
          resources: {requests: {cpu: 500m, memory: 160Mi}, limits: {memory: 768Mi}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: verify, labels: {role: worker}}
spec:
  selector: {matchLabels: {worker: verify}}
  template:
    metadata: {labels: {role: worker, worker: verify}}
    spec:
      containers:
        - name: facestream
          args: [worker, verify]
          resources: {requests: {cpu: 500m, memory: 160Mi}, limits: {memory: 768Mi}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: arbitrate, labels: {role: worker}}
spec:
  selector: {matchLabels: {worker: arbitrate}}
  template:
    metadata: {labels: {role: worker, worker: arbitrate}}
    spec:
      containers:
        - name: facestream
          args: [worker, arbitrate]
          resources: {requests: {cpu: 500m, memory: 160Mi}, limits: {memory: 768Mi}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: sink, labels: {role: worker}}
spec:
  strategy: {type: Recreate}  # one process writes the history
  selector: {matchLabels: {worker: sink}}
  template:
    metadata: {labels: {role: worker, worker: sink}}
    spec:
      containers:
        - name: facestream
          args: [worker, sink, --config, /etc/facestream/pipeline.yaml]
          resources: {requests: {cpu: 50m, memory: 128Mi}, limits: {memory: 512Mi}}
