apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: queuety-pool
spec:
  scaleTargetRef:
    name: queuety-pool
  # One pod must stay: it reports the backlog, and fires the schedules.
  minReplicaCount: 1
  # Five pods of six PHP workers take up to 155 connections, and stay smaller where fewer are free.
  maxReplicaCount: 5
  triggers:
    - type: prometheus
      metadata:
        serverAddress: http://prometheus.monitoring.svc:9090
        # Demand is the jobs that run, plus those that only lack a worker, which every pod reports alike.
        # Actions that wait their turn, and jobs that a limit or a request holds back, would gain nothing from a pod.
        # Both selectors must name this Deployment's namespace and pods, or another site's jobs would count.
        query: >-
          max(queuety_backlog_startable{namespace="default", pod=~"queuety-pool-[^-]+-[^-]+"})
          + sum(queuety_workers{namespace="default", pod=~"queuety-pool-[^-]+-[^-]+", state="busy"})
        # A pod's --max-workers.
        threshold: "6"
        # In a database outage that count is absent, and that must hold the size.
        ignoreNullValues: "false"
