# Sites are told apart by job, namespace and site. Where two share the first two, give their targets a site label.
groups:
  - name: queuety-pool
    rules:
      - alert: QueuetyNoPool
        expr: absent(queuety_ready)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No pool is being scraped, so probably no job runs.
      - alert: QueuetySiteWithoutPool
        expr: |
          (group by (job, namespace, site) (max_over_time(queuety_ready[1d])) unless group by (job, namespace, site) (queuety_ready))
          and on () count(queuety_ready)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: A site that had a pool within the last day has none, while other sites have.
      # The same that the console shows and --notify sends. The pool has already waited for each kind to last.
      - alert: QueuetyNeedsAttention
        expr: max by (job, namespace, site, kind) (queuety_attention) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "Something of the kind {{ $labels.kind }} needs attention; the overview of queuety-pool console says what."
      - alert: QueuetyWorkersDying
        expr: sum by (job, namespace, site, instance) (increase(queuety_worker_exits_total{reason=~"crashed|boot_failed|frozen"}[10m])) > 5
        labels: {severity: warning}
        annotations:
          summary: "Workers of {{ $labels.instance }} crash or fail to start; see its log."
      - alert: QueuetyMemoryShort
        expr: increase(queuety_spawn_refusals_total{reason="memory"}[30m]) > 0
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.instance }} has no memory for the workers that its backlog asks for."
      - alert: QueuetyLimitReached
        expr: increase(queuety_spawn_refusals_total{reason!="memory"}[30m]) > 0
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.instance }} has too few {{ $labels.reason }} for the workers that its backlog asks for."
      - alert: QueuetyDatabaseErrors
        expr: rate(queuety_database_errors_total[2m]) > 0.2
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Statements of {{ $labels.instance }} keep failing; see its log."
