rule_files:
  - alerts.yaml
tests:
  - interval: 1m
    input_series:
      - series: queuety_ready{instance="a"}
        values: 1x60
      - series: queuety_attention{instance="a",kind="failed"}
        values: 0x20 1x40
    alert_rule_test:
      - {eval_time: 15m, alertname: QueuetyNeedsAttention, exp_alerts: []}
      - eval_time: 25m
        alertname: QueuetyNeedsAttention
        exp_alerts:
          - exp_labels: {severity: warning, kind: failed}
            exp_annotations:
              summary: Something of the kind failed needs attention; the overview of queuety-pool console says what.
      - {eval_time: 55m, alertname: QueuetyNoPool, exp_alerts: []}
      - eval_time: 75m
        alertname: QueuetyNoPool
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No pool is being scraped, so probably no job runs.

  # Two sites. A job of the shop fails, and then it loses its pool.
  - interval: 1m
    input_series:
      - series: queuety_ready{instance="a",namespace="blog"}
        values: 1x90
      - series: queuety_ready{instance="b",namespace="shop"}
        values: 1x40
      - series: queuety_attention{instance="a",namespace="blog",kind="failed"}
        values: 0x90
      - series: queuety_attention{instance="b",namespace="shop",kind="failed"}
        values: 0x20 1x19
      - series: queuety_spawn_refusals_total{instance="a",namespace="blog",reason="processes"}
        values: 0x20 1x70
    alert_rule_test:
      - eval_time: 25m
        alertname: QueuetyNeedsAttention
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, kind: failed}
            exp_annotations:
              summary: Something of the kind failed needs attention; the overview of queuety-pool console says what.
      - {eval_time: 25m, alertname: QueuetyMemoryShort, exp_alerts: []}
      - eval_time: 25m
        alertname: QueuetyLimitReached
        exp_alerts:
          - exp_labels: {severity: info, namespace: blog, instance: a, reason: processes}
            exp_annotations:
              summary: a has too few processes for the workers that its backlog asks for.
      - {eval_time: 35m, alertname: QueuetySiteWithoutPool, exp_alerts: []}
      - eval_time: 60m
        alertname: QueuetySiteWithoutPool
        exp_alerts:
          - exp_labels: {severity: critical, namespace: shop}
            exp_annotations:
              summary: A site that had a pool within the last day has none, while other sites have.
      # With no pool anywhere, QueuetyNoPool speaks alone.
      - {eval_time: 120m, alertname: QueuetySiteWithoutPool, exp_alerts: []}
