# Added to the sink worker, which writes the history, and to the page, which reads it. Processes can share an
# SQLite file only on one host, so whichever pod starts second joins the node of the first.
apiVersion: apps/v1
kind: Deployment
metadata: {name: any}
spec:
  template:
    metadata: {labels: {volume: data}}
    spec:
      affinity:
        podAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {volume: data}}}
      containers:
        - name: facestream
          volumeMounts:
            - {name: data, mountPath: /data}
      volumes:
        - {name: data, persistentVolumeClaim: {claimName: data}}
