rule_files: [alerts.yaml]
tests:
  - name: a healthy worker that is catching up
    interval: 1m
    input_series:
      - {series: 'up{job="dupstream"}', values: 1x30}
      - {series: 'dupstream_ready{job="dupstream"}', values: 1x30}
      - {series: 'dupstream_lag_messages{job="dupstream"}', values: 900000-1000x30}
      - {series: 'dupstream_outbox_depth{job="dupstream"}', values: 1x30}
      - {series: 'dupstream_dead_letters_total{job="dupstream"}', values: 3x30}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 30m, exp_samples: []}
  - name: everything wrong at once
    interval: 1m
    input_series:
      - {series: 'up{job="dupstream"}', values: 0x30}
      - {series: 'dupstream_ready{job="dupstream"}', values: 0x30}
      - {series: 'dupstream_lag_messages{job="dupstream"}', values: 200000+1000x30}
      - {series: 'dupstream_outbox_depth{job="dupstream"}', values: 50x30}
      - {series: 'dupstream_dead_letters_total{job="dupstream"}', values: 0+1x30}
    promql_expr_test:
      - expr: count(ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples: [{labels: "{}", value: 5}]
