# Prometheus rules for one firstcome deployment. docs/operations.md says what to do for each.
groups:
  - name: firstcome
    rules:
      - alert: FirstcomePartitionStopped
        expr: firstcome_partition_stopped == 1
        labels: { severity: page }
        annotations: { summary: "Partition {{ $labels.partition }} waits for an operator." }
      - alert: FirstcomePartitionUnowned
        expr: (count(max by (partition) (firstcome_partition_owned) == 1) or vector(0)) < max(firstcome_partitions)
        for: 30s
        labels: { severity: page }
        annotations: { summary: A partition has no consumer. }
      - alert: FirstcomeLagging
        expr: firstcome_partition_lag_seconds > 5
        for: 1m
        labels: { severity: page }
        annotations: { summary: "Requests on partition {{ $labels.partition }} wait over 5 s for a decision." }
      - alert: FirstcomeDatabaseDown
        expr: firstcome_database_up == 0
        for: 30s
        labels: { severity: page }
        annotations: { summary: A consumer cannot reach the database. }
      - alert: FirstcomeLogDown
        expr: firstcome_log_up == 0
        for: 30s
        labels: { severity: page }
        annotations: { summary: A process cannot reach Kafka. }
      - alert: FirstcomeRefusingRequests
        expr: sum(rate(firstcome_problems_total{code=~"not_accepted|outcome_unknown"}[1m])) > 1
        for: 1m
        labels: { severity: page }
        annotations: { summary: Clients get 503. }
      - alert: FirstcomeClockSkew
        expr: abs(firstcome_clock_skew_seconds) > 1
        for: 5m
        labels: { severity: ticket }
        annotations: { summary: A consumer's clock and a broker's differ by over a second. }
      - alert: FirstcomeForeignRecords
        expr: increase(firstcome_set_aside_total[10m]) > 0
        labels: { severity: ticket }
        annotations: { summary: Something else writes to the request topic. }
      - alert: FirstcomeWebhookFailing
        expr: sum(increase(firstcome_webhook_attempts_total{result="failed"}[10m])) > 0
        for: 15m
        labels: { severity: ticket }
        annotations: { summary: A webhook's receiver keeps failing. }
