# Prometheus alert rules for one fleet. With several, add the label that tells them apart to each
# `by`. docs/monitoring.md lists the series; alerts.test.yml tests the rules.
groups:
  - name: breakwater
    rules:
      - alert: BreakwaterReadsFailing
        expr: |
          sum by (job) (rate(breakwater_cache_reads_total{layer="failed"}[2m]))
            / sum by (job) (rate(breakwater_cache_reads_total[2m])) > 0.01
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: Over 1% of reads get 503. MySQL is failing, or its budget is spent.

      - alert: BreakwaterMysqlAway
        expr: |
          breakwater_store_up{store="mysql"} == 0 or breakwater_breaker_open{store="mysql"} == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: MySQL cannot be used. Writes fail, and reads get stale copies or 503.

      - alert: BreakwaterRedisAway
        expr: breakwater_store_up{store="redis"} == 0
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: Redis cannot be used. Local copies stay fresh, and misses go to MySQL.

      - alert: BreakwaterNotTrusted
        expr: |
          breakwater_trusted == 0 unless on (job, instance) breakwater_store_up{store="mysql"} == 0
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: MySQL answers, yet the cache is not trusted. The instance logs the cause.

      - alert: BreakwaterBudgetNearlySpent
        expr: |
          rate(breakwater_gate_queries_total[2m]) / breakwater_gate_budget_queries_per_second > 0.8
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Reads use over 80% of this instance's share of ORIGIN_MAX_QPS.

      - alert: BreakwaterSlowReads
        expr: |
          histogram_quantile(0.99, sum by (job, le) (rate(
            breakwater_http_request_duration_seconds_bucket{method="GET", route="/products/:id"}[2m]
          ))) > 0.25
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Over 1% of product reads take more than 250 ms.

      - alert: BreakwaterStaleEntries
        expr: sum by (job) (increase(breakwater_audit_violations_total[10m])) > 0
        labels: { severity: warning }
        annotations:
          summary: The auditor found entries stale past the bound. Look for writes by plain SQL.

      # An instance that cannot reach MySQL keeps the last lag that it saw, so it is left out.
      - alert: BreakwaterOutboxBehind
        expr: |
          max by (job) (
            breakwater_outbox_lag_seconds
              unless on (job, instance) breakwater_store_up{store="mysql"} == 0
          ) > 5
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: Writes do not reach the change log, so each instance loads their keys itself.

      - alert: BreakwaterBinlogBehind
        expr: |
          min by (job) (breakwater_binlog_lag_seconds) > 10
            unless on (job) max by (job) (breakwater_store_up{store="mysql"}) == 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: The binlog follower is behind, so changes by plain SQL show late.

      # Every instance may notice the same restore, so these two take the highest count, not the sum.
      - alert: BreakwaterDatabaseRestored
        expr: max by (job) (increase(breakwater_epochs_minted_total[10m])) > 0
        labels: { severity: warning }
        annotations:
          summary: A restore or a failover took MySQL back in time. Every cached copy was dropped.

      - alert: BreakwaterEpochChurn
        expr: max by (job) (increase(breakwater_epochs_minted_total[10m])) > 3
        labels: { severity: warning }
        annotations:
          summary: MySQL keeps going back in time. Check that DATABASE_URL leads to one primary only.

      - alert: BreakwaterFilterMissing
        expr: |
          breakwater_filter_ready == 0 and on (job, instance) breakwater_trusted == 1
            unless on (job, instance) breakwater_store_up{store="redis"} == 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: There is no Bloom filter, so missing ids reach MySQL. Redis may be full.

      - alert: BreakwaterLocksLost
        expr: sum by (job, lock) (increase(breakwater_locks_lost_total[10m])) > 5
        labels: { severity: warning }
        annotations:
          summary: Work keeps outliving its lock.
