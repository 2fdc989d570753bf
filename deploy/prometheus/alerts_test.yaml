rule_files:
  - alerts.yaml
tests:
  - interval: 1m
    input_series:
      - series: queuety_ready{instance="a"}
        values: 1x60
      - series: queuety_jobs_total{instance="a",queue="mail",outcome="buried"}
        values: 0x20 1x40
    alert_rule_test:
      - {eval_time: 15m, alertname: QueuetyJobsBuried, exp_alerts: []}
      - eval_time: 25m
        alertname: QueuetyJobsBuried
        exp_alerts:
          - exp_labels: {severity: warning, queue: mail}
            exp_annotations:
              summary: Jobs of mail were buried; see queuety-pool list --status=buried.
      - {eval_time: 55m, alertname: QueuetyNoPool, exp_alerts: []}
      - eval_time: 75m
        alertname: QueuetyNoPool
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No pool is being scraped, so probably no job runs.
