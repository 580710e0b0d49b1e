# For `promtool test rules`: when each alert starts and stops firing.
rule_files: [alerts.yml]
evaluation_interval: 5m
tests:
  - name: one check and no more, a daemon that stops at once, and a check that gives no verdict
    interval: 5m
    input_series:
      - {series: 'edge_check_timestamp_seconds{series="nightly"}', values: 0x700}
      - {series: 'edge_check_timestamp_seconds{series="by-hand"}', values: 0x700}
      - {series: edge_board_timestamp_seconds, values: 0x700}
      - {series: 'edge_check_exit_code{series="nightly"}', values: 4x700}
    promql_expr_test:
      - {expr: &firing 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 30m}
      - expr: *firing
        eval_time: 26h
        exp_samples: [&silent {labels: '{alertname="EdgeDaemonSilent"}', value: 1}]
      - expr: *firing
        eval_time: 48h
        exp_samples: [*silent, &stale {labels: '{alertname="EdgeNightlyStale"}', value: 1}]
      - expr: *firing
        eval_time: 52h
        exp_samples: [*silent, *stale, {labels: '{alertname="EdgeNoVerdict"}', value: 1}]

  - name: a brief throttle, and a sensor that drops out once and then for good
    interval: 5m
    input_series:
      - {series: 'edge_board_throttled{cause="undervoltage"}', values: 0 1 0x20}
      - {series: edge_board_sensor_up, values: 1 0 1x8 0x10}
    promql_expr_test:
      - expr: *firing
        eval_time: 25m
        exp_samples: [{labels: '{alertname="EdgeThrottled"}', value: 1}]
      - {expr: *firing, eval_time: 45m}
      - expr: *firing
        eval_time: 70m
        exp_samples: [{labels: '{alertname="EdgeSensorFailed"}', value: 1}]
