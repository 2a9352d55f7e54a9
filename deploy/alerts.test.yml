rule_files: [alerts.yml]
tests:
  - interval: 1m
    input_series:
      - { series: firstcome_partitions, values: 2x10 }
      - { series: 'firstcome_partition_owned{partition="0"}', values: 1x10 }
      - { series: 'firstcome_partition_owned{partition="1"}', values: 1 1 1 0x7 }
      - { series: 'firstcome_partition_stopped{partition="0"}', values: 0 0 0 1x7 }
      - { series: 'firstcome_partition_lag_seconds{partition="0"}', values: 0 0 0 9x7 }
      - { series: firstcome_database_up, values: 1 1 1 0x7 }
      - { series: firstcome_log_up, values: 1 1 1 0x7 }
      - { series: 'firstcome_problems_total{code="not_accepted"}', values: 0 0 0+600x8 }
      - { series: firstcome_clock_skew_seconds, values: 0 0 0 -2x7 }
      - { series: firstcome_set_aside_total, values: 0 0 0 1x7 }
    promql_expr_test:
      - { expr: count(ALERTS), eval_time: 2m, exp_samples: [] }
      - { expr: 'count(ALERTS{alertstate="firing"})', eval_time: 9m, exp_samples: [{ labels: "{}", value: 8 }] }
