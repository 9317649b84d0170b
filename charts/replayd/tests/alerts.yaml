# test/deploy renders rules.yaml for the release replayd in the namespace data.
rule_files: [rules.yaml]
tests:
  - name: leader alerts fire for no leader, two leaders or no replica, but not for a handover
    interval: 1m
    input_series:
      - {series: 'replay_leader{namespace="data", job="replayd", pod="a"}', values: 1x4 0x9 1x4 stale}
      - {series: 'replay_leader{namespace="data", job="replayd", pod="b"}', values: 0x5 1x3 0x4 1x4 stale}
      - {series: 'replay_leader{namespace="other", job="replayd", pod="c"}', values: 1x30}
    alert_rule_test:
      - {eval_time: 5m, alertname: ReplayNoLeader}
      - {eval_time: 9m, alertname: ReplayTwoLeaders}
      - eval_time: 13m
        alertname: ReplayNoLeader
        exp_alerts: &noLeader
          - exp_labels: {severity: critical, namespace: data, job: replayd}
            exp_annotations: {summary: "No replica is the leader, so commands are not processed.", runbook_url: "docs/runbook.md#no-leader"}
      - eval_time: 18m
        alertname: ReplayTwoLeaders
        exp_alerts:
          - exp_labels: &warning {severity: warning, namespace: data, job: replayd}
            exp_annotations: {summary: More than one replica reports that it is the leader., runbook_url: "docs/runbook.md#two-leaders"}
      - {eval_time: 24m, alertname: ReplayNoLeader, exp_alerts: *noLeader}

  - name: the stall alert ignores a run that makes progress or is throttled
    interval: 1m
    input_series:
      - {series: 'replay_run_last_progress_timestamp_seconds{namespace="data", job="replayd", run_id="stalled"}', values: 0x20}
      - {series: 'replay_run_last_progress_timestamp_seconds{namespace="data", job="replayd", run_id="throttled"}', values: 0x20}
      - {series: 'replay_run_last_progress_timestamp_seconds{namespace="data", job="replayd", run_id="progressing"}', values: 0+60x20}
      - {series: 'replay_run_held{namespace="data", job="replayd", run_id="stalled"}', values: 0x20}
      - {series: 'replay_run_held{namespace="data", job="replayd", run_id="throttled"}', values: 1x20}
      - {series: 'replay_run_held{namespace="data", job="replayd", run_id="progressing"}', values: 0x20}
    alert_rule_test:
      - {eval_time: 9m, alertname: ReplayRunStalled}
      - eval_time: 13m
        alertname: ReplayRunStalled
        exp_alerts:
          - exp_labels: {severity: critical, namespace: data, job: replayd, run_id: stalled}
            exp_annotations:
              summary: Run stalled is making no progress, and is neither paused nor throttled.
              runbook_url: docs/runbook.md#stalled-run

  - name: the failed-run alert fires and then resolves
    interval: 1m
    input_series:
      - {series: 'replay_runs_finished_total{namespace="data", job="replayd", state="failed"}', values: 0x4 1x30}
      - {series: 'replay_runs_finished_total{namespace="data", job="replayd", state="succeeded"}', values: 0+1x35}
    alert_rule_test:
      - {eval_time: 4m, alertname: ReplayRunFailed}
      - eval_time: 6m
        alertname: ReplayRunFailed
        exp_alerts: &runFailed
          - exp_labels: *warning
            exp_annotations: {summary: A run failed in the last 15 minutes., runbook_url: "docs/runbook.md#failed-run"}
      - {eval_time: 25m, alertname: ReplayRunFailed}

  - name: the reject alert excludes filtered events, and does not fire for few or no rejects
    interval: 1m
    input_series:
      - {series: 'replay_events_total{namespace="data", job="replayd", outcome="delivered"}', values: 0+900x45 40500x20}
      - {series: 'replay_events_total{namespace="data", job="replayd", outcome="filtered"}', values: 0+90000x65}
      - {series: 'replay_events_total{namespace="data", job="replayd", outcome="rejected"}', values: 0+1x19 100+100x25 2600x20}
    alert_rule_test:
      - {eval_time: 15m, alertname: ReplayHighRejectShare}
      - eval_time: 40m
        alertname: ReplayHighRejectShare
        exp_alerts:
          - exp_labels: *warning
            exp_annotations:
              summary: Runs reject 10% of the events that they should send.
              runbook_url: docs/runbook.md#high-reject-share
      - {eval_time: 60m, alertname: ReplayHighRejectShare}

  - name: one stalled partition fires until it is flushed
    interval: 1m
    input_series:
      - {series: 'replay_archive_pending_timestamp_seconds{namespace="data", job="replayd", partition="0"}', values: 0+60x90}
      - {series: 'replay_archive_pending_timestamp_seconds{namespace="data", job="replayd", partition="1"}', values: 0+60x19 1200x50 4200+60x20}
    alert_rule_test:
      - {eval_time: 45m, alertname: ReplayArchiveBehind}
      - eval_time: 60m
        alertname: ReplayArchiveBehind
        exp_alerts:
          - exp_labels: &critical {severity: critical, namespace: data, job: replayd}
            exp_annotations: {summary: Records have waited 40m 0s to be archived., runbook_url: "docs/runbook.md#archive-behind"}
      - {eval_time: 75m, alertname: ReplayArchiveBehind}

  - name: archive alerts fire for repeated upload errors or one gap, but not for one upload error
    interval: 1m
    input_series:
      - {series: 'replay_archive_upload_errors_total{namespace="data", job="replayd"}', values: 0 1x29 2+1x60}
      - {series: 'replay_archive_gaps_total{namespace="data", job="replayd"}', values: 0x9 1x80}
    alert_rule_test:
      - {eval_time: 9m, alertname: ReplayArchiveUploadsFail}
      - {eval_time: 17m, alertname: ReplayArchiveUploadsFail}
      - eval_time: 50m
        alertname: ReplayArchiveUploadsFail
        exp_alerts:
          - exp_labels: *warning
            exp_annotations: {summary: Writes to the archive keep failing., runbook_url: "docs/runbook.md#archive-uploads-fail"}
      - {eval_time: 9m, alertname: ReplayArchiveGap}
      - eval_time: 11m
        alertname: ReplayArchiveGap
        exp_alerts: &gap
          - exp_labels: *critical
            exp_annotations: {summary: Records were deleted from the ingest topic before they were archived., runbook_url: "docs/runbook.md#archive-gap"}
      - {eval_time: 80m, alertname: ReplayArchiveGap}

  - name: the quarantine alert fires for one invalid record, and ignores other outcomes
    interval: 1m
    input_series:
      - {series: 'replay_archive_events_total{namespace="data", job="replayd", outcome="invalid"}', values: 0x9 1x80}
      - {series: 'replay_archive_events_total{namespace="data", job="replayd", outcome="archived"}', values: 100+100x90}
    alert_rule_test:
      - {eval_time: 9m, alertname: ReplayRecordsQuarantined}
      - eval_time: 11m
        alertname: ReplayRecordsQuarantined
        exp_alerts: &quarantined
          - exp_labels: *warning
            exp_annotations: {summary: The archiver quarantined invalid records in the last hour., runbook_url: "docs/runbook.md#records-quarantined"}
      - {eval_time: 80m, alertname: ReplayRecordsQuarantined}

  - name: counter alerts fire if the first sample is 1, resolve, and do not fire again after failed scrapes
    interval: 1m
    input_series:
      - {series: 'replay_archive_gaps_total{namespace="data", job="replayd", pod="a"}', values: _x10 1x80 stale _x19 1x80}
      - {series: 'replay_runs_finished_total{namespace="data", job="replayd", pod="a", state="failed"}', values: _x10 1x80 stale _x19 1x80}
      - {series: 'replay_archive_events_total{namespace="data", job="replayd", pod="a", outcome="invalid"}', values: _x10 1x80 stale _x19 1x80}
    alert_rule_test:
      - {eval_time: 10m, alertname: ReplayArchiveGap, exp_alerts: *gap}
      - {eval_time: 10m, alertname: ReplayRunFailed, exp_alerts: *runFailed}
      - {eval_time: 10m, alertname: ReplayRecordsQuarantined, exp_alerts: *quarantined}
      - {eval_time: 20m, alertname: ReplayArchiveGap, exp_alerts: *gap}
      - {eval_time: 20m, alertname: ReplayRunFailed, exp_alerts: *runFailed}
      - {eval_time: 20m, alertname: ReplayRecordsQuarantined, exp_alerts: *quarantined}
      - {eval_time: 75m, alertname: ReplayArchiveGap}
      - {eval_time: 75m, alertname: ReplayRunFailed}
      - {eval_time: 75m, alertname: ReplayRecordsQuarantined}
      - {eval_time: 115m, alertname: ReplayArchiveGap}
      - {eval_time: 115m, alertname: ReplayRunFailed}
      - {eval_time: 115m, alertname: ReplayRecordsQuarantined}
      - {eval_time: 160m, alertname: ReplayArchiveGap}
      - {eval_time: 160m, alertname: ReplayRunFailed}
      - {eval_time: 160m, alertname: ReplayRecordsQuarantined}

  - name: counter alerts keep firing after the pod is deleted
    interval: 1m
    input_series:
      - {series: 'replay_archive_gaps_total{namespace="data", job="replayd", pod="a"}', values: 1 stale}
      - {series: 'replay_runs_finished_total{namespace="data", job="replayd", pod="a", state="failed"}', values: 1 stale}
      - {series: 'replay_archive_events_total{namespace="data", job="replayd", pod="a", outcome="invalid"}', values: 1 stale}
    alert_rule_test:
      - {eval_time: 10m, alertname: ReplayArchiveGap, exp_alerts: *gap}
      - {eval_time: 10m, alertname: ReplayRunFailed, exp_alerts: *runFailed}
      - {eval_time: 10m, alertname: ReplayRecordsQuarantined, exp_alerts: *quarantined}

  - name: counter alerts fire if a restarted process returns to the same value, but not for a restart alone
    interval: 1m
    input_series:
      - {series: 'replay_archive_gaps_total{namespace="data", job="replayd", pod="a"}', values: 1x179 0x20}
      - {series: 'replay_runs_finished_total{namespace="data", job="replayd", pod="a", state="failed"}', values: 1x179 0x20}
      - {series: 'replay_archive_events_total{namespace="data", job="replayd", pod="a", outcome="invalid"}', values: 1x179 0x20}
      - {series: 'process_start_time_seconds{namespace="data", job="replayd", pod="a"}', values: 0x89 5400x89 10800x20}
    alert_rule_test:
      - {eval_time: 85m, alertname: ReplayArchiveGap}
      - {eval_time: 85m, alertname: ReplayRunFailed}
      - {eval_time: 85m, alertname: ReplayRecordsQuarantined}
      - {eval_time: 91m, alertname: ReplayArchiveGap, exp_alerts: *gap}
      - {eval_time: 91m, alertname: ReplayRunFailed, exp_alerts: *runFailed}
      - {eval_time: 91m, alertname: ReplayRecordsQuarantined, exp_alerts: *quarantined}
      - {eval_time: 185m, alertname: ReplayArchiveGap}
      - {eval_time: 185m, alertname: ReplayRunFailed}
      - {eval_time: 185m, alertname: ReplayRecordsQuarantined}

  - name: the delivery alert names only the integration above the threshold
    interval: 1m
    input_series:
      - {series: 'replay_delivery_failures_total{namespace="data", job="replayd", integration_id="down"}', values: 0+600x20}
      - {series: 'replay_delivery_failures_total{namespace="data", job="replayd", integration_id="flaky"}', values: 0+6x20}
    alert_rule_test:
      - {eval_time: 5m, alertname: ReplayDeliveriesFail}
      - eval_time: 15m
        alertname: ReplayDeliveriesFail
        exp_alerts:
          - exp_labels: {severity: warning, namespace: data, job: replayd, integration_id: down}
            exp_annotations: {summary: Deliveries to integration down keep failing., runbook_url: "docs/runbook.md#deliveries-fail"}

  - name: the pending alert survives a change of leader, and not a redelivery
    interval: 1m
    input_series:
      - {series: 'replay_pending_failures{namespace="data", job="replayd", pod="a", integration_id="down"}', values: 5x100 stale}
      - {series: 'replay_pending_failures{namespace="data", job="replayd", pod="b", integration_id="down"}', values: _x104 5x300}
      - {series: 'replay_pending_failures{namespace="data", job="replayd", pod="b", integration_id="fixed"}', values: 5x200 0x200}
    alert_rule_test:
      - {eval_time: 355m, alertname: ReplayFailuresPending}
      - eval_time: 365m
        alertname: ReplayFailuresPending
        exp_alerts:
          - exp_labels: {severity: warning, namespace: data, job: replayd, integration_id: down}
            exp_annotations: {summary: Integration down has failed events that were not sent again., runbook_url: "docs/runbook.md#failures-pending"}
