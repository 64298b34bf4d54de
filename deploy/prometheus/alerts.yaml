# For a scrape job named dupstream that has each worker of one namespace as a target.
groups:
  - name: dupstream
    rules:
      - alert: DupstreamDown
        expr: absent(up{job="dupstream"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations: {summary: No worker answers. Records wait in Kafka.}
      - alert: DupstreamNotReady
        expr: dupstream_ready == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} cannot use Kafka or Redis. Its log says why."}
      - alert: DupstreamFallingBehind
        expr: sum by (job) (dupstream_lag_messages) > 100000 and sum by (job) (delta(dupstream_lag_messages[10m])) >= 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: The backlog is large and is not shrinking.}
      - alert: DupstreamEventsWaiting
        expr: max by (job, queue) (dupstream_outbox_depth) > 20
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Messages for {{ $labels.queue }} are piling up in Redis."}
      - alert: DupstreamDeadLetters
        expr: sum by (job) (increase(dupstream_dead_letters_total[15m])) > 0
        labels: {severity: warning}
        annotations: {summary: Messages could not be read. Their dead letters have the reason.}
