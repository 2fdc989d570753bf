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
        # Demand is the jobs that wait plus those that run. Every pod reports the same backlog.
        # Both selectors must name this Deployment's namespace and pods, or another site's jobs would count.
        query: >-
          sum(max by (queue) (queuety_backlog_claimable{namespace="default", pod=~"queuety-pool-[^-]+-[^-]+"}))
          + sum(queuety_workers{namespace="default", pod=~"queuety-pool-[^-]+-[^-]+", state="busy"})
        # A pod's --max-workers.
        threshold: "6"
        # In a database outage there is no backlog, and that must hold the size.
        ignoreNullValues: "false"
