# Alerting rules for Prometheus; see docs/production/monitoring.md. Each scrape job is taken for one cluster. The first two rules
# expect its name to start with "carillon".
groups:
  - name: carillon
    rules:
      - alert: CarillonNotScraped
        expr: absent(up{job=~"carillon.*"})
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: Prometheus knows of no Carillon scheduler
          description: Check the scrape job's targets, and that its name starts with "carillon".

      - alert: CarillonNodeDown
        expr: up{job=~"carillon.*"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped"
          description: The scheduler is down, its database is out of reach, or the scrape's token has ended.

      - alert: CarillonNodeNotReady
        expr: carillon_ready == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} is not ready"
          description: Its /health/ready gives the reason.

      - alert: CarillonShardsUnowned
        expr: sum by (job) (carillon_shards) < 120
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: Only {{ $value }} of the 120 shards have an owner
          description: The jobs of the others do not fire, unless their node is not scraped. See "carillon nodes".

      - alert: CarillonPoolHasNoExecutor
        expr: >-
          max by (job, pool) (carillon_executors{state="ready"}) == 0
          and max by (job, pool) (carillon_backlog_age_seconds) > 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: Work is due in the pool {{ $labels.pool }}, which has no executor that is ready
          description: See "carillon executors".

      - alert: CarillonBacklogOld
        expr: max by (job, pool) (carillon_backlog_age_seconds) > 300
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Work in the pool {{ $labels.pool }} has waited {{ $value | humanizeDuration }} for an executor
          description: Its executors are full, or none has the task.

      - alert: CarillonRunsLate
        expr: >-
          histogram_quantile(0.99, sum by (job, pool, le) (rate(carillon_run_lateness_seconds_bucket[5m]))) > 5
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Runs in the pool {{ $labels.pool }} start up to {{ $value | humanizeDuration }} late
          description: One in a hundred is over five seconds late. Waits for a limit or for an earlier run count too.

      - alert: CarillonTaskFailing
        expr: >-
          sum by (job, pool, task) (increase(carillon_task_runs_total{outcome=~"failed|timed-out|lost"}[15m]))
          / sum by (job, pool, task) (increase(carillon_task_runs_total[15m])) > 0.1
        labels: { severity: warning }
        annotations:
          summary: "{{ $value | humanizePercentage }} of the runs of {{ $labels.task }} in {{ $labels.pool }} failed"
          description: They ended in the last 15 minutes, with no retry left. See "carillon runs --state failed".

      - alert: CarillonFiresMissed
        expr: sum by (job, pool, task) (increase(carillon_task_runs_total{outcome="misfired"}[15m])) > 0
        labels: { severity: warning }
        annotations:
          summary: Fires of {{ $labels.task }} in {{ $labels.pool }} were dropped by their misfire policy
          description: '"carillon runs --state misfired" gives the cause.'

      - alert: CarillonDestinationFailing
        expr: max by (job, destination) (carillon_alert_destination_failing) == 1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Carillon cannot send to its alert destination {{ $labels.destination }}
          description: '"carillon alerts destinations" gives the cause.'
