{{- define "replayd.alertLabels" -}}
{{- $defaults := dict "severity" .severity "namespace" .root.Release.Namespace "job" (include "replayd.fullname" .root) -}}
{{- mergeOverwrite $defaults .root.Values.prometheusRule.alertLabels | toJson -}}
{{- end -}}

{{/*
Has a result if the counter "series" was incremented within "window". increase() needs an earlier sample of the same
process, so the second operand covers a new series, and the third a restarted process that returns to the same value.
The second looks back a day, so that a few failed scrapes do not make a series new.
*/}}
{{- define "replayd.counterIncremented" -}}
sum(
  increase({{ .series }}[{{ .window }}]) > 0
  or (max_over_time({{ .series }}[{{ .window }}]) > 0 unless count_over_time({{ .series }}[1d] offset {{ .window }}))
  or ({{ .series }} > 0 and on (instance, pod) changes(process_start_time_seconds{ {{- .selector }}}[{{ .window }}]) > 0)
)
{{- end -}}

{{- if .Values.prometheusRule.enabled }}
{{- $rule := .Values.prometheusRule }}
{{- $selector := printf "namespace=%q, job=%q" .Release.Namespace (include "replayd.fullname" .) }}
{{- $failedRuns := printf `replay_runs_finished_total{%s, state="failed"}` $selector }}
{{- $gaps := printf `replay_archive_gaps_total{%s}` $selector }}
{{- $quarantined := printf `replay_archive_events_total{%s, outcome="invalid"}` $selector }}
{{- $critical := include "replayd.alertLabels" (dict "root" . "severity" "critical") }}
{{- $warning := include "replayd.alertLabels" (dict "root" . "severity" "warning") }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "replayd.metadata" (dict "root" . "labels" $rule.labels) | nindent 2 }}
spec:
  groups:
    - name: replayd
      rules:
        - alert: ReplayNoLeader
          expr: |
            (sum(replay_leader{ {{- $selector }}}) or vector(0)) < 1
          for: 2m
          labels: {{ $critical }}
          annotations:
            summary: No replica is the leader, so commands are not processed.
            runbook_url: {{ print $rule.runbookUrl "#no-leader" | quote }}
        - alert: ReplayTwoLeaders
          expr: |
            sum(replay_leader{ {{- $selector }}}) > 1
          for: 2m
          labels: {{ $warning }}
          annotations:
            summary: More than one replica reports that it is the leader.
            runbook_url: {{ print $rule.runbookUrl "#two-leaders" | quote }}
        - alert: ReplayRunStalled
          expr: |
            time() - max by (run_id) (replay_run_last_progress_timestamp_seconds{ {{- $selector }}}) > {{ int $rule.stalledSeconds }}
            and max by (run_id) (replay_run_held{ {{- $selector }}}) == 0
          for: 1m
          labels: {{ $critical }}
          annotations:
            summary: Run {{ "{{ $labels.run_id }}" }} is making no progress, and is neither paused nor throttled.
            runbook_url: {{ print $rule.runbookUrl "#stalled-run" | quote }}
        - alert: ReplayRunFailed
          expr: |
            {{- include "replayd.counterIncremented" (dict "series" $failedRuns "window" "15m" "selector" $selector) | nindent 12 }}
          labels: {{ $warning }}
          annotations:
            summary: A run failed in the last 15 minutes.
            runbook_url: {{ print $rule.runbookUrl "#failed-run" | quote }}
        - alert: ReplayHighRejectShare
          expr: |
            sum(rate(replay_events_total{ {{- $selector }}, outcome="rejected"}[5m]))
            / sum(rate(replay_events_total{ {{- $selector }}, outcome=~"delivered|rejected"}[5m])) > {{ $rule.rejectShare }}
          for: 5m
          labels: {{ $warning }}
          annotations:
            summary: Runs reject {{ "{{ $value | humanizePercentage }}" }} of the events that they should send.
            runbook_url: {{ print $rule.runbookUrl "#high-reject-share" | quote }}
    {{- if dig "archive" "url" "" .Values.settings }}
    - name: replayd-archive
      rules:
        - alert: ReplayArchiveBehind
          expr: |
            time() - min(replay_archive_pending_timestamp_seconds{ {{- $selector }}}) > {{ int $rule.archiveBehindSeconds }}
          for: 5m
          labels: {{ $critical }}
          annotations:
            summary: Records have waited {{ "{{ $value | humanizeDuration }}" }} to be archived.
            runbook_url: {{ print $rule.runbookUrl "#archive-behind" | quote }}
        - alert: ReplayArchiveUploadsFail
          expr: |
            sum(increase(replay_archive_upload_errors_total{ {{- $selector }}}[10m])) > 0
          for: 15m
          labels: {{ $warning }}
          annotations:
            summary: Writes to the archive keep failing.
            runbook_url: {{ print $rule.runbookUrl "#archive-uploads-fail" | quote }}
        - alert: ReplayArchiveGap
          expr: |
            {{- include "replayd.counterIncremented" (dict "series" $gaps "window" "1h" "selector" $selector) | nindent 12 }}
          labels: {{ $critical }}
          annotations:
            summary: Records were deleted from the ingest topic before they were archived.
            runbook_url: {{ print $rule.runbookUrl "#archive-gap" | quote }}
        - alert: ReplayRecordsQuarantined
          expr: |
            {{- include "replayd.counterIncremented" (dict "series" $quarantined "window" "1h" "selector" $selector) | nindent 12 }}
          labels: {{ $warning }}
          annotations:
            summary: The archiver quarantined invalid records in the last hour.
            runbook_url: {{ print $rule.runbookUrl "#records-quarantined" | quote }}
        - alert: ReplayDeliveriesFail
          expr: |
            sum by (integration_id) (rate(replay_delivery_failures_total{ {{- $selector }}}[5m])) > {{ $rule.failuresPerSecond }}
          for: 10m
          labels: {{ $warning }}
          annotations:
            summary: Deliveries to integration {{ "{{ $labels.integration_id }}" }} keep failing.
            runbook_url: {{ print $rule.runbookUrl "#deliveries-fail" | quote }}
        - alert: ReplayFailuresPending
          # max_over_time bridges a change of leader.
          expr: |
            max by (integration_id) (max_over_time(replay_pending_failures{ {{- $selector }}}[10m])) > 0
          for: {{ $rule.failuresPendingFor }}
          labels: {{ $warning }}
          annotations:
            summary: Integration {{ "{{ $labels.integration_id }}" }} has failed events that were not sent again.
            runbook_url: {{ print $rule.runbookUrl "#failures-pending" | quote }}
    {{- end }}
{{- end }}
