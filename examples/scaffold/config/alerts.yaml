# Prometheus rules for what needs an operator. `spr guide troubleshooting` says what to do about each.
# The label provider is the name of the ServiceProvider. A pod may be scraped twice, by its
# annotations and through its Service, so no rule adds up its targets.
groups:
  - name: "scaffold"
    rules:
      - alert: SprProviderDown
        expr: |
          absent(spr_leader{provider="scaffold"})
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: No process of the provider serves its tenants, or none is scraped.
          runbook: spr guide troubleshooting --search SprProviderDown

      - alert: SprServicesFailing
        expr: |
          time() - min by (provider, reason) (spr_services_since_timestamp_seconds{
            provider="scaffold",
            reason=~"PlanFailed|StatusFailed|ResourcesFailed|ReconcileError|WaitingForConfig|WaitingForAccess"
          } or spr_services_since_timestamp_seconds{
            provider="scaffold", phase="Progressing", reason="CheckFailed"
          }) > 15 * 60
        labels: {severity: warning}
        annotations:
          summary: A service has had the reason {{ $labels.reason }} for over 15 minutes.
          runbook: spr guide troubleshooting --search SprServicesFailing

      - alert: SprServicesStuck
        expr: |
          time() - min by (provider, reason) (spr_services_since_timestamp_seconds{
            provider="scaffold",
            reason=~"WaitingForResources|MigratingResources|TakingOver|RaisingFence|RemovingResources|ReleasingAccess|NotObserved"
          }) > 60 * 60
        labels: {severity: warning}
        annotations:
          summary: A service has had the reason {{ $labels.reason }} for over an hour.
          runbook: spr guide troubleshooting --search SprServicesStuck

      - alert: SprDeletionStuck
        expr: |
          time() - min by (provider, reason) (spr_deletion_blocked_since_timestamp_seconds{
            provider="scaffold", reason=~"CheckFailed|FenceUnavailable"
          }) > 15 * 60
        labels: {severity: warning}
        annotations:
          summary: A deletion has been held by {{ $labels.reason }} for over 15 minutes.
          runbook: spr guide troubleshooting --search SprDeletionStuck

      - alert: SprHooksFailing
        expr: |
          max by (provider, hook) (increase(spr_hook_failures_total{provider="scaffold", hook!~"(pre|post)-.*"}[15m])) > 0
          or label_replace(max by (provider) (max_over_time(spr_helm_hook_failed_attempts{provider="scaffold"}[5m])), "hook", "Helm", "", "")
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.hook }} hooks have kept failing for 30 minutes."
          runbook: spr guide troubleshooting --search SprHooksFailing

      - alert: SprVersionWithdrawn
        expr: |
          max by (provider, version) (sum without (phase, reason) (
            spr_services{provider="scaffold", phase!~"Unmanaged|Unknown"}
          )) and on (provider, version) spr_version_offered{provider="scaffold"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Version {{ $labels.version }} is no longer on offer, and services still run it ({{ $value }}).
          runbook: spr guide troubleshooting --search SprVersionWithdrawn

      - alert: SprConfigInvalid
        expr: |
          max by (provider) (spr_config_invalid{provider="scaffold"}) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The ProviderConfig offers a version that cannot be installed, or names one that is not on offer.
          runbook: spr guide troubleshooting --search SprConfigInvalid

      - alert: SprRolloutHalted
        expr: |
          max by (provider) (spr_rollout_phase{provider="scaffold", phase="Halted"}) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: A new build or config has failed for the services that got it. The others keep what they had.
          runbook: spr guide troubleshooting --search SprRolloutHalted

      - alert: SprRolloutStalled
        expr: |
          max by (provider) (spr_rollout_services{provider="scaffold", state="pending"}) > 0
          and max by (provider) (spr_rollout_phase{provider="scaffold", phase="Progressing"}) == 1
          and max by (provider) (changes(spr_rollout_services{provider="scaffold", state="updated"}[10m])) == 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Services wait for a rollout, and none has been updated for an hour.
          runbook: spr guide troubleshooting --search SprRolloutStalled

      - alert: SprRolloutPaused
        expr: |
          max by (provider) (spr_rollout_phase{provider="scaffold", phase="Paused"}) == 1
          and max by (provider) (spr_rollout_services{provider="scaffold", state=~"pending|blocked|waiting_for_window"}) > 0
        for: 24h
        labels: {severity: warning}
        annotations:
          summary: A rollout has been paused for a day, and services wait for it.
          runbook: spr guide troubleshooting --search SprRolloutPaused

      - alert: SprVersionRetired
        expr: |
          max by (provider, version) (sum without (phase, reason) (
            spr_services{provider="scaffold"}
          )) and on (provider, version) spr_version_retired{provider="scaffold"} == 1
        for: 26h
        labels: {severity: warning}
        annotations:
          summary: Version {{ $labels.version }} was retired over a day ago, and services still run it ({{ $value }}).
          runbook: spr guide troubleshooting --search SprVersionRetired
