# promtool test rules ops/alerts.test.yml
# Values are a minute apart. In each test nothing fires at first, and then only the named alerts do.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: failing reads alert at 5%, and not at 0.5%
    interval: 1m
    input_series:
      - series: breakwater_cache_reads_total{layer="local"}
        values: 0+1000x30
      - series: breakwater_cache_reads_total{layer="failed"}
        values: 0+5x10 100+50x19
    promql_expr_test:
      - expr: &firing count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples: []
      - expr: *firing
        eval_time: 20m
        exp_samples: [{ labels: '{alertname="BreakwaterReadsFailing"}', value: 1 }]

  - name: a MySQL outage alerts once, and a blip does not
    interval: 1m
    input_series:
      - series: breakwater_store_up{store="mysql"}
        values: 1 0 1x8 0x19
      - series: breakwater_breaker_open{store="mysql"}
        values: 0x10 1x19
      - series: breakwater_trusted
        values: 1 0 1x8 0x19
      - series: breakwater_filter_ready{cache="product"}
        values: 1 0 1x8 0x19
      - series: breakwater_outbox_lag_seconds
        values: 0x10 6x19
      - series: breakwater_binlog_lag_seconds
        values: 0x10 60+60x19
    promql_expr_test:
      - { expr: *firing, eval_time: 1m, exp_samples: [] }
      - expr: *firing
        eval_time: 25m
        exp_samples: [{ labels: '{alertname="BreakwaterMysqlAway"}', value: 1 }]

  - name: an open breaker alerts, though the heartbeat reaches MySQL
    interval: 1m
    input_series:
      - series: breakwater_store_up{store="mysql"}
        values: 1x30
      - series: breakwater_breaker_open{store="mysql"}
        values: 0x10 1x19
    promql_expr_test:
      - { expr: *firing, eval_time: 10m, exp_samples: [] }
      - expr: *firing
        eval_time: 20m
        exp_samples: [{ labels: '{alertname="BreakwaterMysqlAway"}', value: 1 }]

  - name: a Redis outage is not also reported as a missing filter
    interval: 1m
    input_series:
      - series: breakwater_store_up{store="redis"}
        values: 1x10 0x19
      - series: breakwater_trusted
        values: 1x30
      - series: breakwater_filter_ready{cache="product"}
        values: 1x10 0x19
    promql_expr_test:
      - { expr: *firing, eval_time: 10m, exp_samples: [] }
      - expr: *firing
        eval_time: 25m
        exp_samples: [{ labels: '{alertname="BreakwaterRedisAway"}', value: 1 }]

  - name: a Redis outage hides no fault of trust, the outbox or the binlog, which need no Redis
    interval: 1m
    input_series:
      - series: breakwater_store_up{store="redis"}
        values: 1x10 0x19
      - series: breakwater_store_up{store="mysql"}
        values: 1x30
      - series: breakwater_trusted
        values: 1x10 0x19
      - series: breakwater_outbox_lag_seconds
        values: 0x10 60+60x19
      - series: breakwater_binlog_lag_seconds
        values: 0x10 60+60x19
    promql_expr_test:
      - { expr: *firing, eval_time: 10m, exp_samples: [] }
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - { labels: '{alertname="BreakwaterRedisAway"}', value: 1 }
          - { labels: '{alertname="BreakwaterNotTrusted"}', value: 1 }
          - { labels: '{alertname="BreakwaterOutboxBehind"}', value: 1 }
          - { labels: '{alertname="BreakwaterBinlogBehind"}', value: 1 }

  - name: lost trust alerts when both stores are up
    interval: 1m
    input_series:
      - series: breakwater_store_up{store="redis"}
        values: 1x30
      - series: breakwater_store_up{store="mysql"}
        values: 1x30
      - series: breakwater_trusted
        values: 1x10 0x19
    promql_expr_test:
      - { expr: *firing, eval_time: 10m, exp_samples: [] }
      - expr: *firing
        eval_time: 20m
        exp_samples: [{ labels: '{alertname="BreakwaterNotTrusted"}', value: 1 }]

  - name: the budget alerts at 90%, and not at 50%
    interval: 1m
    input_series:
      - series: breakwater_gate_budget_queries_per_second
        values: 100x30
      - series: breakwater_gate_queries_total
        values: 0+3000x10 35400+5400x19
    promql_expr_test:
      - { expr: *firing, eval_time: 10m, exp_samples: [] }
      - expr: *firing
        eval_time: 20m
        exp_samples: [{ labels: '{alertname="BreakwaterBudgetNearlySpent"}', value: 1 }]

  - name: slow reads alert at 10%, and not at 0.1%
    interval: 1m
    input_series:
      - series: breakwater_http_request_duration_seconds_bucket{method="GET", route="/products/:id", le="0.25"}
        values: 0+999x10 10890+900x19
      - series: breakwater_http_request_duration_seconds_bucket{method="GET", route="/products/:id", le="0.5"}
        values: 0+1000x30
      - series: breakwater_http_request_duration_seconds_bucket{method="GET", route="/products/:id", le="+Inf"}
        values: 0+1000x30
    promql_expr_test:
      - { expr: *firing, eval_time: 10m, exp_samples: [] }
      - expr: *firing
        eval_time: 20m
        exp_samples: [{ labels: '{alertname="BreakwaterSlowReads"}', value: 1 }]

  - name: one stale entry alerts
    interval: 1m
    input_series:
      - series: breakwater_audit_violations_total
        values: 0x10 1x19
    promql_expr_test:
      - { expr: *firing, eval_time: 10m, exp_samples: [] }
      - expr: *firing
        eval_time: 12m
        exp_samples: [{ labels: '{alertname="BreakwaterStaleEntries"}', value: 1 }]

  - name: an outbox that stays behind alerts
    interval: 1m
    input_series:
      - series: breakwater_outbox_lag_seconds
        values: 0.1x10 60+60x19
    promql_expr_test:
      - { expr: *firing, eval_time: 12m, exp_samples: [] }
      - expr: *firing
        eval_time: 20m
        exp_samples: [{ labels: '{alertname="BreakwaterOutboxBehind"}', value: 1 }]

  - name: the binlog alerts when every instance sees it behind
    interval: 1m
    input_series:
      - series: breakwater_binlog_lag_seconds{instance="a"}
        values: 60+60x30
      - series: breakwater_binlog_lag_seconds{instance="b"}
        values: 0.3x10 60+60x19
    promql_expr_test:
      - { expr: *firing, eval_time: 10m, exp_samples: [] }
      - expr: *firing
        eval_time: 20m
        exp_samples: [{ labels: '{alertname="BreakwaterBinlogBehind"}', value: 1 }]

  - name: one restore alerts for ten minutes, and is no churn though four instances notice it
    interval: 1m
    input_series:
      - { series: 'breakwater_epochs_minted_total{instance="a"}', values: 0x10 1x19 }
      - { series: 'breakwater_epochs_minted_total{instance="b"}', values: 0x10 1x19 }
      - { series: 'breakwater_epochs_minted_total{instance="c"}', values: 0x10 1x19 }
      - { series: 'breakwater_epochs_minted_total{instance="d"}', values: 0x10 1x19 }
    promql_expr_test:
      - { expr: *firing, eval_time: 10m, exp_samples: [] }
      - expr: *firing
        eval_time: 12m
        exp_samples: [{ labels: '{alertname="BreakwaterDatabaseRestored"}', value: 1 }]
      - { expr: *firing, eval_time: 22m, exp_samples: [] }

  - name: a database that keeps going back in time alerts as churn too
    interval: 1m
    input_series:
      - series: breakwater_epochs_minted_total
        values: 0x10 1+1x19
    promql_expr_test:
      - { expr: *firing, eval_time: 10m, exp_samples: [] }
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - { labels: '{alertname="BreakwaterDatabaseRestored"}', value: 1 }
          - { labels: '{alertname="BreakwaterEpochChurn"}', value: 1 }

  - name: a filter that stays missing alerts, and a rebuild does not
    interval: 1m
    input_series:
      - series: breakwater_trusted
        values: 1x30
      - series: breakwater_filter_ready{cache="product"}
        values: 1x5 0x24
    promql_expr_test:
      - { expr: *firing, eval_time: 10m, exp_samples: [] }
      - expr: *firing
        eval_time: 20m
        exp_samples: [{ labels: '{alertname="BreakwaterFilterMissing"}', value: 1 }]

  - name: many lost locks alert, and one does not
    interval: 1m
    input_series:
      - series: breakwater_locks_lost_total{lock="product"}
        values: 0x4 1x5 3+2x19
    promql_expr_test:
      - { expr: *firing, eval_time: 10m, exp_samples: [] }
      - expr: *firing
        eval_time: 20m
        exp_samples: [{ labels: '{alertname="BreakwaterLocksLost"}', value: 1 }]
