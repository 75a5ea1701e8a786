# promtool's tests of the shipped rules. A check without exp_alerts expects silence.
rule_files: [../../helm/sluice/monitoring/alerts.yaml]
tests:
  - name: 1% of calls fail for an hour, and then none
    interval: 1m
    input_series:
      - series: sluice_results_total{class="ok"}
        values: 0+990x120
      - series: sluice_results_total{class="provider"}
        values: 0+10x60 600x60
    alert_rule_test:
      - eval_time: 60m
        alertname: SluiceErrorBudgetBurnFast
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: 1% of calls failed in the last hour
              description: At this rate, 30 days' error budget lasts 2 days or less. The dashboard's failed calls say whether a provider or the gateway is at fault.
      - {eval_time: 67m, alertname: SluiceErrorBudgetBurnFast}

  - name: 0.5% is steady, and not fast
    interval: 1m
    input_series:
      - series: sluice_results_total{class="ok"}
        values: 0+995x120
      - series: sluice_results_total{class="gateway"}
        values: 0+5x120
    alert_rule_test:
      - {eval_time: 2h, alertname: SluiceErrorBudgetBurnFast}
      - eval_time: 2h
        alertname: SluiceErrorBudgetBurnSteady
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: 0.5% of calls failed in the last 6 hours
              description: At this rate, 30 days' error budget lasts 5 days or less. The dashboard's failed calls say whether a provider or the gateway is at fault.

  - name: 0.1% is only slow
    interval: 1m
    input_series:
      - series: sluice_results_total{class="ok"}
        values: 0+999x120
      - series: sluice_results_total{class="provider"}
        values: 0+1x120
    alert_rule_test:
      - {eval_time: 2h, alertname: SluiceErrorBudgetBurnSteady}
      - eval_time: 2h
        alertname: SluiceErrorBudgetBurnSlow
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: 0.1% of calls failed in the last 3 days
              description: At this rate, the objective will be missed. The dashboard's failed calls say whether a provider or the gateway is at fault.

  - name: 0.04% meets the objective, however many calls are the callers' fault
    interval: 1m
    input_series:
      - series: sluice_results_total{class="ok"}
        values: 0+9996x120
      - series: sluice_results_total{class="provider"}
        values: 0+4x120
      - series: sluice_results_total{class="caller"}
        values: 0+5000x120
      - series: sluice_results_total{class="limit"}
        values: 0+5000x120
      - series: sluice_results_total{class="cancelled"}
        values: 0+5000x120
    alert_rule_test:
      - {eval_time: 2h, alertname: SluiceErrorBudgetBurnFast}
      - {eval_time: 2h, alertname: SluiceErrorBudgetBurnSteady}
      - {eval_time: 2h, alertname: SluiceErrorBudgetBurnSlow}

  - name: a gateway is down, and so is something else
    interval: 1m
    input_series:
      - series: up{instance="pod"}
        values: 1x5 0x30
      - series: up{instance="other"}
        values: 0x35
      - series: sluice_build_info{instance="pod"}
        values: 1x5 stale
    alert_rule_test:
      - {eval_time: 5m, alertname: SluiceDown}
      - eval_time: 30m
        alertname: SluiceDown
        exp_alerts:
          - exp_labels: {severity: critical, instance: pod}
            exp_annotations:
              summary: pod cannot be scraped
              description: Calls that it fails are in no other metric.

  - name: workers and Redis go
    interval: 1m
    input_series:
      - series: sluice_workers{instance="pod"}
        values: 2x5 0x10
      - series: sluice_redis_up{instance="pod"}
        values: 1x5 0x10
    alert_rule_test:
      - {eval_time: 7m, alertname: SluiceNoWorkers}
      - {eval_time: 7m, alertname: SluiceRedisDown}
      - eval_time: 10m
        alertname: SluiceNoWorkers
        exp_alerts:
          - exp_labels: {severity: critical, instance: pod}
            exp_annotations:
              summary: No worker answers at pod
              description: Envoy fails its calls, and they are in no other metric. Its log says why workers end.
      - eval_time: 10m
        alertname: SluiceRedisDown
        exp_alerts:
          - exp_labels: {severity: warning, instance: pod}
            exp_annotations:
              summary: pod cannot reach Redis
              description: Circuits are not shared, and budgets follow quota.whileRedisIsDown.

  - name: the gateway slows down
    interval: 1m
    input_series:
      - series: sluice_overhead_seconds_bucket{instance="pod", le="0.05"}
        values: 0+100x20 2000x20
      - series: sluice_overhead_seconds_bucket{instance="pod", le="0.25"}
        values: 0+100x20 2000x20
      - series: sluice_overhead_seconds_bucket{instance="pod", le="+Inf"}
        values: 0+100x41
      - series: sluice_event_loop_delay_seconds_bucket{instance="pod", le="0.05"}
        values: 0+100x20 2000x20
      - series: sluice_event_loop_delay_seconds_bucket{instance="pod", le="0.25"}
        values: 0+100x20 2000x20
      - series: sluice_event_loop_delay_seconds_bucket{instance="pod", le="+Inf"}
        values: 0+100x41
    alert_rule_test:
      - {eval_time: 20m, alertname: SluiceOverheadHigh}
      - {eval_time: 20m, alertname: SluiceEventLoopSlow}
      - eval_time: 40m
        alertname: SluiceOverheadHigh
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The gateway adds 250ms at the 99th percentile
              description: Look at event-loop delay, at Redis, and for clients that upload slowly.
      - eval_time: 40m
        alertname: SluiceEventLoopSlow
        exp_alerts:
          - exp_labels: {severity: warning, instance: pod}
            exp_annotations:
              summary: Workers at pod run 250ms late
              description: They are short of CPU. Add replicas, or lift the CPU limit.

  - name: a circuit opens briefly, and then for long
    interval: 1m
    input_series:
      - series: sluice_circuit_open{target="oa/gpt-5"}
        values: 0 1 1 0 1x10
    alert_rule_test:
      - {eval_time: 2m, alertname: SluiceCircuitOpen}
      - eval_time: 10m
        alertname: SluiceCircuitOpen
        exp_alerts:
          - exp_labels: {severity: warning, target: oa/gpt-5}
            exp_annotations:
              summary: The circuit of oa/gpt-5 is open
              description: Its calls go to their models' other targets, if there are any.

  - name: a credential is refused once
    interval: 1m
    input_series:
      - series: sluice_attempts_total{provider="oa", outcome="credential-rejected"}
        values: _x5 1x40
      - series: sluice_attempts_total{provider="claude", outcome="ok"}
        values: 0+5x45
    alert_rule_test:
      - {eval_time: 3m, alertname: SluiceCredentialRefused}
      - eval_time: 6m
        alertname: SluiceCredentialRefused
        exp_alerts:
          - exp_labels: {severity: critical, provider: oa}
            exp_annotations:
              summary: oa refuses the gateway's credential
              description: Replace the key, or add credit to the account.
      - {eval_time: 30m, alertname: SluiceCredentialRefused}

  - name: a provider's limit is nearly used, every other minute
    interval: 1m
    input_series:
      - series: sluice_provider_headroom_ratio{provider="oa"}
        values: 0.9 0.05 0.9 0.05 0.9 0.05 0.9 0.05 0.9 0.05 0.9 0.05 0.9 0.05 0.9 0.05
      - series: sluice_provider_headroom_ratio{provider="claude"}
        values: 0.2x15
    alert_rule_test:
      - {eval_time: 8m, alertname: SluiceProviderNearLimit}
      - eval_time: 15m
        alertname: SluiceProviderNearLimit
        exp_alerts:
          - exp_labels: {severity: warning, provider: oa}
            exp_annotations:
              summary: oa uses over 90% of a configured limit
              description: Raise the account's quota, or give its models another target.

  - name: usage piles up
    interval: 1m
    input_series:
      - series: sluice_journal_lag_seconds{instance="pod"}
        values: 0+60x20
      - series: sluice_ledger_lag_seconds{instance="pod"}
        values: 0+60x20
      - series: sluice_journal_full{instance="pod"}
        values: 0x15 1x5
    alert_rule_test:
      - {eval_time: 4m, alertname: SluiceJournalBehind}
      - {eval_time: 8m, alertname: SluiceLedgerBehind}
      - {eval_time: 15m, alertname: SluiceJournalFull}
      - eval_time: 20m
        alertname: SluiceJournalBehind
        exp_alerts:
          - exp_labels: {severity: warning, instance: pod}
            exp_annotations:
              summary: pod has shipped no usage for 20m 0s
              description: It waits on that disk, and is lost with it. Look at NATS, or without NATS at the database.
      - eval_time: 20m
        alertname: SluiceLedgerBehind
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The ledger is 20m 0s behind
              description: Reports and spend alerts are late. Look at the database.
      - eval_time: 20m
        alertname: SluiceJournalFull
        exp_alerts:
          - exp_labels: {severity: critical, instance: pod}
            exp_annotations:
              summary: The journal at pod is full
              description: Calls under blocking budgets are refused, and others get no ledger row. Restore NATS or the database, or free disk.

  - name: a model has no price
    interval: 1m
    input_series:
      - series: sluice_unpriced_attempts_total{provider="local", model="qwen"}
        values: 1+1x20 21x90
    alert_rule_test:
      - eval_time: 20m
        alertname: SluiceUnpricedCalls
        exp_alerts:
          - exp_labels: {severity: warning, provider: local, model: qwen}
            exp_annotations:
              summary: The price of qwen at local is not known
              description: Reported spend leaves these calls out. Set price on the target.
      - {eval_time: 100m, alertname: SluiceUnpricedCalls}
