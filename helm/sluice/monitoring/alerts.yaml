# Prometheus rules for Sluice.
groups:
  # The objective: 99.95% of calls succeed over 30 days, which leaves 0.0005 to fail. Callers' own mistakes,
  # cancellations and limits count neither way. Each alert's short window ends it soon after the trouble does.
  - name: sluice-availability
    rules:
      - record: sluice:failed_calls:ratio_rate5m
        expr: |
          sum by (namespace, job) (rate(sluice_results_total{class=~"provider|gateway"}[5m]))
          / sum by (namespace, job) (rate(sluice_results_total{class=~"ok|provider|gateway"}[5m]))
      - record: sluice:failed_calls:ratio_rate30m
        expr: |
          sum by (namespace, job) (rate(sluice_results_total{class=~"provider|gateway"}[30m]))
          / sum by (namespace, job) (rate(sluice_results_total{class=~"ok|provider|gateway"}[30m]))
      - record: sluice:failed_calls:ratio_rate1h
        expr: |
          sum by (namespace, job) (rate(sluice_results_total{class=~"provider|gateway"}[1h]))
          / sum by (namespace, job) (rate(sluice_results_total{class=~"ok|provider|gateway"}[1h]))
      - record: sluice:failed_calls:ratio_rate6h
        expr: |
          sum by (namespace, job) (rate(sluice_results_total{class=~"provider|gateway"}[6h]))
          / sum by (namespace, job) (rate(sluice_results_total{class=~"ok|provider|gateway"}[6h]))
      - record: sluice:failed_calls:ratio_rate3d
        expr: |
          sum by (namespace, job) (rate(sluice_results_total{class=~"provider|gateway"}[3d]))
          / sum by (namespace, job) (rate(sluice_results_total{class=~"ok|provider|gateway"}[3d]))

      - alert: SluiceErrorBudgetBurnFast
        expr: |
          sluice:failed_calls:ratio_rate1h > 14.4 * 0.0005
          and sluice:failed_calls:ratio_rate5m > 14.4 * 0.0005
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of calls failed in the last hour"
          description: At this rate, 30 days' error budget lasts 2 days or less. The dashboard's failed calls say whether a provider or the gateway is at fault.

      - alert: SluiceErrorBudgetBurnSteady
        expr: |
          sluice:failed_calls:ratio_rate6h > 6 * 0.0005
          and sluice:failed_calls:ratio_rate30m > 6 * 0.0005
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of calls failed in the last 6 hours"
          description: At this rate, 30 days' error budget lasts 5 days or less. The dashboard's failed calls say whether a provider or the gateway is at fault.

      - alert: SluiceErrorBudgetBurnSlow
        expr: |
          sluice:failed_calls:ratio_rate3d > 1 * 0.0005
          and sluice:failed_calls:ratio_rate6h > 1 * 0.0005
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of calls failed in the last 3 days"
          description: At this rate, the objective will be missed. The dashboard's failed calls say whether a provider or the gateway is at fault.

  - name: sluice-gateway
    rules:
      - alert: SluiceDown
        expr: up == 0 and on (job, instance) last_over_time(sluice_build_info[1d])
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped"
          description: Calls that it fails are in no other metric.

      - alert: SluiceNoWorkers
        expr: sluice_workers == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "No worker answers at {{ $labels.instance }}"
          description: Envoy fails its calls, and they are in no other metric. Its log says why workers end.

      - alert: SluiceOverheadHigh
        expr: histogram_quantile(0.99, sum by (namespace, job, le) (rate(sluice_overhead_seconds_bucket[5m]))) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The gateway adds {{ $value | humanizeDuration }} at the 99th percentile"
          description: Look at event-loop delay, at Redis, and for clients that upload slowly.

      - alert: SluiceEventLoopSlow
        expr: histogram_quantile(0.99, rate(sluice_event_loop_delay_seconds_bucket[5m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Workers at {{ $labels.instance }} run {{ $value | humanizeDuration }} late"
          description: They are short of CPU. Add replicas, or lift the CPU limit.

      - alert: SluiceRedisDown
        expr: sluice_redis_up == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot reach Redis"
          description: Circuits are not shared, and budgets follow quota.whileRedisIsDown.

  - name: sluice-providers
    rules:
      - alert: SluiceCircuitOpen
        expr: max by (namespace, job, target) (sluice_circuit_open) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The circuit of {{ $labels.target }} is open"
          description: Its calls go to their models' other targets, if there are any.

      # Not increase(): a refused credential rests, so its series may appear at 1 and stay there.
      - alert: SluiceCredentialRefused
        expr: |
          sum by (namespace, job, provider) (
            sluice_attempts_total{outcome=~"credential-rejected|no-credit"}
            unless sluice_attempts_total == sluice_attempts_total offset 15m
          ) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.provider }} refuses the gateway's credential"
          description: Replace the key, or add credit to the account.

      - alert: SluiceProviderNearLimit
        expr: min by (namespace, job, provider) (min_over_time(sluice_provider_headroom_ratio[2m])) < 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.provider }} uses over 90% of a configured limit"
          description: Raise the account's quota, or give its models another target.

  - name: sluice-money
    rules:
      - alert: SluiceJournalFull
        expr: sluice_journal_full == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The journal at {{ $labels.instance }} is full"
          description: Calls under blocking budgets are refused, and others get no ledger row. Restore NATS or the database, or free disk.

      - alert: SluiceJournalBehind
        expr: sluice_journal_lag_seconds > 120
        for: 3m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has shipped no usage for {{ $value | humanizeDuration }}"
          description: It waits on that disk, and is lost with it. Look at NATS, or without NATS at the database.

      - alert: SluiceLedgerBehind
        expr: max by (namespace, job) (sluice_ledger_lag_seconds) > 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The ledger is {{ $value | humanizeDuration }} behind"
          description: Reports and spend alerts are late. Look at the database.

      - alert: SluiceUnpricedCalls
        expr: sum by (namespace, job, provider, model) (increase(sluice_unpriced_attempts_total[1h])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The price of {{ $labels.model }} at {{ $labels.provider }} is not known"
          description: Reported spend leaves these calls out. Set price on the target.
