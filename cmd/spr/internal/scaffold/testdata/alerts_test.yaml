# For `promtool test rules`. The provider is named "on", which is a keyword of YAML and of PromQL.
# Time starts at 0, so a series of zeros is a state that has held from the start.
rule_files: [alerts.yaml]
tests:
  - name: a change of leader is no outage, and another provider is no leader
    interval: 1m
    input_series:
      - {series: 'spr_leader{provider="on",instance="a"}', values: 1x10 stale}
      - {series: 'spr_leader{provider="on",instance="b"}', values: _x15 1x15 stale}
      - {series: 'spr_leader{provider="other"}', values: 1x60}
    alert_rule_test:
      - {eval_time: 14m, alertname: SprProviderDown}
      - {eval_time: 35m, alertname: SprProviderDown}
      - eval_time: 45m
        alertname: SprProviderDown
        exp_alerts:
          - exp_labels: {provider: "on", severity: critical}
            exp_annotations: {runbook: spr guide troubleshooting --search SprProviderDown, summary: "No process of the provider serves its tenants, or none is scraped."}

  - name: a failure fires once, however often it is scraped
    interval: 1m
    input_series:
      - {series: 'spr_services_since_timestamp_seconds{provider="on",phase="Progressing",reason="PlanFailed",instance="a"}', values: 0x20}
      - {series: 'spr_services_since_timestamp_seconds{provider="on",phase="Progressing",reason="PlanFailed",instance="b"}', values: 0x20}
      - {series: 'spr_services_since_timestamp_seconds{provider="on",phase="Progressing",reason="CheckFailed"}', values: 0x20}
      - {series: 'spr_services_since_timestamp_seconds{provider="on",phase="Terminating",reason="CheckFailed"}', values: 0x20}
      - {series: 'spr_services_since_timestamp_seconds{provider="other",phase="Progressing",reason="ReconcileError"}', values: 0x20}
    alert_rule_test:
      - {eval_time: 14m, alertname: SprServicesFailing}
      - eval_time: 16m
        alertname: SprServicesFailing
        exp_alerts:
          - exp_labels: {provider: "on", severity: warning, reason: CheckFailed}
            exp_annotations: {runbook: spr guide troubleshooting --search SprServicesFailing, summary: "A service has had the reason CheckFailed for over 15 minutes."}
          - exp_labels: {provider: "on", severity: warning, reason: PlanFailed}
            exp_annotations: {runbook: spr guide troubleshooting --search SprServicesFailing, summary: "A service has had the reason PlanFailed for over 15 minutes."}

  - name: a rollout in which some service always waits is not stuck, but a single one is
    interval: 1m
    input_series:
      - {series: 'spr_services_since_timestamp_seconds{provider="on",phase="Progressing",reason="WaitingForResources"}', values: 0+60x70}
      - {series: 'spr_services_since_timestamp_seconds{provider="on",phase="Progressing",reason="ReconcileError"}', values: 0+60x70}
      - {series: 'spr_services_since_timestamp_seconds{provider="on",phase="Unknown",reason="NotObserved"}', values: 0x70}
    alert_rule_test:
      - {eval_time: 59m, alertname: SprServicesStuck}
      - {eval_time: 65m, alertname: SprServicesFailing}
      - eval_time: 65m
        alertname: SprServicesStuck
        exp_alerts:
          - exp_labels: {provider: "on", severity: warning, reason: NotObserved}
            exp_annotations: {runbook: spr guide troubleshooting --search SprServicesStuck, summary: "A service has had the reason NotObserved for over an hour."}

  - name: deletions that cannot be checked are one alert
    interval: 1m
    input_series:
      - {series: 'spr_deletion_blocked_since_timestamp_seconds{provider="on",reason="CheckFailed",service_name="dev"}', values: 0x20}
      - {series: 'spr_deletion_blocked_since_timestamp_seconds{provider="on",reason="CheckFailed",service_name="prod"}', values: 0x20}
    alert_rule_test:
      - {eval_time: 14m, alertname: SprDeletionStuck}
      - eval_time: 16m
        alertname: SprDeletionStuck
        exp_alerts:
          - exp_labels: {provider: "on", severity: warning, reason: CheckFailed}
            exp_annotations: {runbook: spr guide troubleshooting --search SprDeletionStuck, summary: "A deletion has been held by CheckFailed for over 15 minutes."}

  - name: a hook that fails every ten minutes fires, and one that failed once does not
    interval: 1m
    input_series:
      - {series: 'spr_hook_failures_total{provider="on",hook="Teardown"}', values: 0 1x9 2x9 3x9 4x9}
      - {series: 'spr_hook_failures_total{provider="on",hook="Blockers"}', values: 0 1x39}
    alert_rule_test:
      - {eval_time: 20m, alertname: SprHooksFailing}
      - eval_time: 35m
        alertname: SprHooksFailing
        exp_alerts:
          - exp_labels: {provider: "on", severity: warning, hook: Teardown}
            exp_annotations: {runbook: spr guide troubleshooting --search SprHooksFailing, summary: "Teardown hooks have kept failing for 30 minutes."}

  - name: a Helm hook fires until it succeeds, however slow its attempts are, and across a restart
    interval: 1m
    input_series:
      - {series: 'spr_helm_hook_failed_attempts{provider="on",service_name="dev"}', values: 1x100 stale _ 2x100 stale}
    alert_rule_test:
      - {eval_time: 20m, alertname: SprHooksFailing}
      - eval_time: 110m
        alertname: SprHooksFailing
        exp_alerts:
          - exp_labels: {provider: "on", severity: warning, hook: Helm}
            exp_annotations: {runbook: spr guide troubleshooting --search SprHooksFailing, summary: "Helm hooks have kept failing for 30 minutes."}
      - {eval_time: 215m, alertname: SprHooksFailing}

  - name: a withdrawn version fires with its count, unless only unmanaged services run it
    interval: 1m
    input_series:
      - {series: 'spr_services{provider="on",phase="Progressing",reason="UnknownVersion",version="v1",instance="a"}', values: 2x20}
      - {series: 'spr_services{provider="on",phase="Progressing",reason="UnknownVersion",version="v1",instance="b"}', values: 2x20}
      - {series: 'spr_services{provider="on",phase="Terminating",reason="UserResourcesPresent",version="v1",instance="a"}', values: 1x20}
      - {series: 'spr_services{provider="on",phase="Unmanaged",reason="Unmanaged",version="v0",instance="a"}', values: 1x20}
      - {series: 'spr_services{provider="on",phase="Ready",reason="ReconcileSuccess",version="v2",instance="a"}', values: 9x20}
      - {series: 'spr_version_offered{provider="on",version="v0"}', values: 0x20}
      - {series: 'spr_version_offered{provider="on",version="v1"}', values: 1x9 0x10}
      - {series: 'spr_version_offered{provider="on",version="v2"}', values: 1x20}
    alert_rule_test:
      - {eval_time: 9m, alertname: SprVersionWithdrawn}
      - eval_time: 16m
        alertname: SprVersionWithdrawn
        exp_alerts:
          - exp_labels: {provider: "on", severity: warning, version: v1}
            exp_annotations: {runbook: spr guide troubleshooting --search SprVersionWithdrawn, summary: "Version v1 is no longer on offer, and services still run it (3)."}

  - name: what waits for a tenant never fires
    interval: 1m
    input_series:
      - {series: 'spr_services_since_timestamp_seconds{provider="on",phase="Progressing",reason="InvalidSpec"}', values: 0x70}
      - {series: 'spr_services_since_timestamp_seconds{provider="on",phase="Progressing",reason="UnknownVersion"}', values: 0x70}
      - {series: 'spr_services_since_timestamp_seconds{provider="on",phase="Progressing",reason="ReferenceMissing"}', values: 0x70}
      - {series: 'spr_services_since_timestamp_seconds{provider="on",phase="Progressing",reason="UserResourcesPresent"}', values: 0x70}
      - {series: 'spr_services_since_timestamp_seconds{provider="on",phase="Progressing",reason="FieldsWouldBeLost"}', values: 0x70}
      - {series: 'spr_services_since_timestamp_seconds{provider="on",phase="Progressing",reason="ChangeRefused"}', values: 0x70}
      - {series: 'spr_services_since_timestamp_seconds{provider="on",phase="Progressing",reason="ResourceConflict"}', values: 0x70}
      - {series: 'spr_services_since_timestamp_seconds{provider="on",phase="Progressing",reason="NamespaceTerminating"}', values: 0x70}
      - {series: 'spr_services_since_timestamp_seconds{provider="on",phase="Progressing",reason="WaitingForControlPlane"}', values: 0x70}
      - {series: 'spr_services_since_timestamp_seconds{provider="on",phase="Unmanaged",reason="Ignored"}', values: 0x70}
      - {series: 'spr_services_since_timestamp_seconds{provider="on",phase="Ready",reason="ReconcileSuccess"}', values: 0x70}
      - {series: 'spr_deletion_blocked_since_timestamp_seconds{provider="on",reason="UserResourcesPresent",service_name="dev"}', values: 0x70}
      - {series: 'spr_deletion_blocked_since_timestamp_seconds{provider="on",reason="InvalidDeletionPolicy",service_name="dev"}', values: 0x70}
      - {series: 'spr_deletion_blocked_since_timestamp_seconds{provider="on",reason="HookPending",service_name="dev"}', values: 0x70}
      - {series: 'spr_services{provider="on",phase="Progressing",reason="UnknownVersion",version="",instance="a"}', values: 1x70}
    alert_rule_test:
      - {eval_time: 70m, alertname: SprServicesFailing}
      - {eval_time: 70m, alertname: SprServicesStuck}
      - {eval_time: 70m, alertname: SprDeletionStuck}
      - {eval_time: 70m, alertname: SprVersionWithdrawn}

  - name: a halted rollout and an invalid config
    interval: 1m
    input_series:
      - {series: 'spr_rollout_phase{provider="on",phase="Halted",instance="a"}', values: 0x9 1x20}
      - {series: 'spr_rollout_phase{provider="on",phase="Halted",instance="b"}', values: 0x9 1x20}
      - {series: 'spr_rollout_phase{provider="on",phase="Progressing"}', values: 1x9 0x20}
      - {series: 'spr_config_invalid{provider="on"}', values: 0 1x2 0x5 1x20}
    alert_rule_test:
      - {eval_time: 9m, alertname: SprRolloutHalted}
      - {eval_time: 9m, alertname: SprConfigInvalid}
      - eval_time: 20m
        alertname: SprRolloutHalted
        exp_alerts:
          - exp_labels: {provider: "on", severity: critical}
            exp_annotations: {runbook: spr guide troubleshooting --search SprRolloutHalted, summary: "A new build or config has failed for the services that got it. The others keep what they had."}
      - eval_time: 20m
        alertname: SprConfigInvalid
        exp_alerts:
          - exp_labels: {provider: "on", severity: warning}
            exp_annotations: {runbook: spr guide troubleshooting --search SprConfigInvalid, summary: "The ProviderConfig offers a version that cannot be installed, or names one that is not on offer."}

  - name: a slow rollout is not stalled until it stops, nor when only maintenance windows are left
    interval: 1m
    input_series:
      - {series: 'spr_rollout_phase{provider="on",phase="Progressing"}', values: 1x400}
      - {series: 'spr_rollout_services{provider="on",state="updated"}', values: 0+1x120 120x280}
      - {series: 'spr_rollout_services{provider="on",state="pending"}', values: 9x240 0x160}
      - {series: 'spr_rollout_services{provider="on",state="waiting_for_window"}', values: 5x400}
    alert_rule_test:
      - {eval_time: 3h, alertname: SprRolloutStalled}
      - eval_time: 200m
        alertname: SprRolloutStalled
        exp_alerts:
          - exp_labels: {provider: "on", severity: warning}
            exp_annotations: {runbook: spr guide troubleshooting --search SprRolloutStalled, summary: "Services wait for a rollout, and none has been updated for an hour."}
      - {eval_time: 6h, alertname: SprRolloutStalled}

  - name: a pause and a retired version may last a day, and a deprecated version longer
    interval: 4m
    input_series:
      - {series: 'spr_rollout_phase{provider="on",phase="Paused"}', values: 1x420}
      - {series: 'spr_rollout_services{provider="on",state="pending"}', values: 3x420}
      - {series: 'spr_version_retired{provider="on",version="v1"}', values: 1x420}
      - {series: 'spr_version_retired{provider="on",version="v2"}', values: 0x420}
      - {series: 'spr_services{provider="on",phase="Ready",reason="ReconcileSuccess",version="v1"}', values: 2x420}
      - {series: 'spr_services{provider="on",phase="Unmanaged",reason="Unmanaged",version="v1"}', values: 1x420}
      - {series: 'spr_services{provider="on",phase="Ready",reason="ReconcileSuccess",version="v2"}', values: 7x420}
    alert_rule_test:
      - {eval_time: 23h, alertname: SprRolloutPaused}
      - {eval_time: 25h, alertname: SprVersionRetired}
      - eval_time: 27h
        alertname: SprRolloutPaused
        exp_alerts:
          - exp_labels: {provider: "on", severity: warning}
            exp_annotations: {runbook: spr guide troubleshooting --search SprRolloutPaused, summary: "A rollout has been paused for a day, and services wait for it."}
      - eval_time: 27h
        alertname: SprVersionRetired
        exp_alerts:
          - exp_labels: {provider: "on", severity: warning, version: v1}
            exp_annotations: {runbook: spr guide troubleshooting --search SprVersionRetired, summary: "Version v1 was retired over a day ago, and services still run it (3)."}
