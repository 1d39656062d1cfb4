# Prometheus alert rules for Recapito; see docs/observability.md for the scrape configuration.
# Every node reports the same store gauges, so the rules take the max over nodes.
groups:
  - name: recapito
    rules:
      - alert: RecapitoDown
        expr: absent(recapito_build_info)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No Recapito node responds to scrapes.

      - alert: RecapitoRedisDown
        expr: recapito_redis_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot reach Redis; it rejects publishes and delivers nothing."

      - alert: RecapitoPublishesFailing
        expr: sum by (job) (rate(recapito_publish_refusals_total{reason=~"unavailable|internal"}[2m])) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Publish requests are failing with 5xx responses. See the log for the cause.

      - alert: RecapitoMemoryFull
        expr: max by (job) (recapito_memory_pressure{level="refusing"}) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Publishes are rejected for all tenants. Drain a backlog, purge dead letters, or raise --memory.

      - alert: RecapitoThrottling
        expr: max by (job) (recapito_memory_pressure{level="throttling"}) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The tenants that use the most memory cannot add to their backlogs. Run recapito status to see the backlog.

      - alert: RecapitoHistoryTrimmedEarly
        expr: time() - max by (job, cause) (recapito_history_trimmed_early_timestamp_seconds) < 3600
        labels: {severity: warning}
        annotations:
          summary: "History was trimmed before --retention in the last hour. Raise --{{ $labels.cause }}, or shorten --retention."

      - alert: RecapitoDeliveriesLate
        expr: max by (job) (recapito_oldest_due_age_seconds) > 300
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "A delivery has been due for {{ $value | humanizeDuration }}."

      - alert: RecapitoPublishesBlocked
        expr: max by (job) (recapito_publishes_blocked) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Redis is not durable or its disk is almost full, so publishes are rejected. Run recapito status for the cause.

      - alert: RecapitoArchiveFailing
        expr: min by (job) (recapito_archive_up) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The archive is down or full, so events accumulate in Redis. Run recapito status for the cause.

      - alert: RecapitoDiskLow
        expr: recapito_disk_free_bytes < 1.5 * recapito_disk_required_bytes
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The data directory has {{ $value | humanize1024 }}B free, close to the level at which publishes are rejected."

      - alert: RecapitoProxyFailing
        expr: sum by (job) (rate(recapito_attempt_failures_total{cause="proxy"}[2m])) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The egress proxy is down or rejects Recapito's credentials.

      - alert: RecapitoMostAttemptsFailing
        expr: >-
          sum by (job) (rate(recapito_attempt_failures_total[10m])) > 0.1
          and sum by (job) (rate(recapito_attempt_failures_total[10m])) / sum by (job) (rate(recapito_attempts_total[10m])) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Over half of all attempts fail. If many endpoints are affected, check DNS and the outbound network.

      - alert: RecapitoSourceDown
        expr: max by (job, source) (recapito_source_up) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No node publishes from {{ $labels.source }}. Run recapito status to see the error."

      - alert: RecapitoSourceLagging
        expr: max by (job, source) (recapito_source_lag_seconds) > 300
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Messages have waited in {{ $labels.source }} for over five minutes."

      - alert: RecapitoEmailFailing
        expr: sum by (job) (increase(recapito_emails_total{result="failed"}[10m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The SMTP server is unavailable, or refuses the credentials or the sender. The log has its reply.

      - alert: RecapitoAuditEntriesDelayed
        expr: max by (job) (recapito_audit_entries_delayed) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Recent changes are missing from the audit log until Redis can store events again. Run recapito status.

      - alert: RecapitoInvalidMessages
        expr: max by (job) (recapito_invalid_messages) > 0
        labels: {severity: warning}
        annotations:
          summary: A source could not publish some messages. Run recapito invalid-messages list to see them.

      - alert: RecapitoDeadLettersGrowing
        expr: max by (job) (delta(recapito_dead_letters[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: Deliveries were dead-lettered in the last hour. Run recapito dead-letters list to see them.

      - alert: RecapitoSubscriptionsDown
        expr: max by (job) (recapito_subscriptions_down) > 0
        for: 30m
        labels: {severity: info}
        annotations:
          summary: "{{ $value }} endpoints are down; their deliveries remain queued."
