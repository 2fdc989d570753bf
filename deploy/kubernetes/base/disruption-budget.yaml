apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: queuety-pool
spec:
  maxUnavailable: 1
  # Every pod is unready while the database is away, and that must not block a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: queuety-pool
