# Create the namespace and its secrets first (docs/deployment.md), then: kubectl apply -k deploy
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: facestream
labels:
  - pairs: {app.kubernetes.io/name: facestream}

images:
  - {name: facestream, newName: facestream, newTag: 0.1.0}  # newName: the registry that you pushed it to

resources:
  - kubernetes/redis.yaml
  - kubernetes/workers.yaml
  - kubernetes/web.yaml
  - kubernetes/data.yaml
  - kubernetes/network.yaml
  - kubernetes/monitoring.yaml  # needs the Prometheus Operator
  - kubernetes/scaling.yaml  # needs KEDA

patches:
  - path: kubernetes/process.patch.yaml
    target: {kind: Deployment, labelSelector: "role in (worker, web)"}
  - path: kubernetes/worker.patch.yaml
    target: {kind: Deployment, labelSelector: role=worker}
  - path: kubernetes/settings.patch.yaml
    target: {kind: Deployment, name: feed|sink}
  - path: kubernetes/data.patch.yaml
    target: {kind: Deployment, name: sink|web}

configMapGenerator:
  # A fixed name, so that running feeds read an edit and no camera is interrupted.
  - name: settings
    files: [config/pipeline.yaml]
    options: {disableNameSuffixHash: true}
