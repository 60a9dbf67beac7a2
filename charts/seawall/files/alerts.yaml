# Each alert has an entry of its name in docs/runbook.md.
groups:
  - name: seawall
    rules:
      # Every sidecar has this metric, and no drain does.
      - alert: SeawallDown
        expr: absent(seawall_degraded{job="seawall"})
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "No replica of Seawall reports."
      - alert: SeawallConfigRefused
        expr: min by (job) (seawall_config_ok{job="seawall"}) == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "A replica has refused its new configuration."
      - alert: SeawallDegraded
        expr: max by (reason) (seawall_degraded{job="seawall"}) == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "A replica serves, but cannot do all that its file asks: {{ $labels.reason }}."
      - alert: SeawallNoClientAddress
        expr: sum by (job) (rate(seawall_requests_without_address_total{job="seawall"}[5m])) > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Envoy sends no client address, so all clients share one bucket."
      - alert: SeawallRedisDown
        expr: min by (job) (seawall_limit_redis_up{job="seawall"}) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Redis does not answer, so limits are per replica."
      - alert: SeawallLineStalled
        expr: max by (room) (seawall_room_state_age_seconds{job="seawall"}) > 10
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "A replica cannot read the line of {{ $labels.room }}, and admits nobody."
      - alert: SeawallNobodyAdmitted
        expr: |
          max by (room) (seawall_room_waiting{job="seawall"}) > 0
          and max by (room) (changes(seawall_room_admitted{job="seawall"}[5m])) == 0
          unless max by (room) (seawall_room_limited_by{job="seawall", limit=~"opening|operator"}) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Visitors wait for {{ $labels.room }}, and none has been admitted for 10 minutes."
      - alert: SeawallClockSkew
        expr: max by (job) (abs(seawall_room_clock_offset_seconds{job="seawall"})) > 2
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A replica's clock is over 2 seconds from the line's."
      - alert: SeawallPodsMissing
        expr: max by (workload) (seawall_workload_pods_wanted{job="seawall"}) > max by (workload) (seawall_workload_pods_ready{job="seawall"})
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.workload }} has had fewer pods than it needs for 5 minutes."
      - alert: SeawallGuardTripped
        expr: min by (workload) (seawall_workload_admission_share{job="seawall"}) < 0.5
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "A guard of {{ $labels.workload }} holds back most admission."
      - alert: SeawallSignalLost
        expr: max by (workload, signal) (seawall_workload_signal_up{job="seawall"}) == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "No replica can read {{ $labels.signal }} of {{ $labels.workload }}."
      - alert: SeawallShedding
        expr: |
          sum by (route) (rate(seawall_refusals_total{job="seawall", reason=~"too_many_waiters|wait_expired|origin_failing|origin_busy|no_pod|too_many_held|line_full|challenge_unavailable|keys_unavailable|room_unavailable|limits_unavailable|internal_error"}[2m]))
          > 0.01 * sum by (route) (rate(seawall_requests_total{job="seawall"}[2m]))
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Over 1% of the requests for {{ $labels.route }} get 503."
      - alert: SeawallEdgeFull
        expr: |
          sum by (job) (rate(envoy_http_local_rate_limit_rate_limited{job="seawall"}[2m])) > 0
          or sum by (job) (rate(envoy_http_downstream_rq_overload_close{job="seawall"}[2m])) > 0
          or sum by (job) (rate(envoy_listener_downstream_cx_overload_reject{job="seawall"}[2m])) > 0
          or sum by (job) (rate(envoy_listener_downstream_global_cx_overflow{job="seawall"}[2m])) > 0
          or sum by (job) (rate(seawall_refusals_total{job="seawall", reason="overloaded"}[2m])) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The edge refuses requests that are beyond its rate, its memory or its CPU."
      - alert: SeawallWritesRefused
        expr: sum by (route) (rate(seawall_refusals_total{job="seawall", reason=~"buffer_full|write_not_stored|write_unknown"}[2m])) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Kafka does not take the writes of {{ $labels.route }}."
      # The sidecars measure the backlog too, so these last while every drain is down.
      - alert: SeawallDrainBehind
        expr: |
          max by (topic) (seawall_buffer_oldest_age_seconds{job="seawall"}) > 300
          or max by (topic) (seawall_drain_oldest_age_seconds{job="seawall"}) > 300
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "A write in {{ $labels.topic }} has waited for over 5 minutes."
      - alert: SeawallDrainAbsent
        expr: max by (topic) (seawall_buffer_backlog{job="seawall"}) > 0 and max by (topic) (seawall_buffer_drains{job="seawall"}) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Writes wait in {{ $labels.topic }}, and no drain is running."
      - alert: SeawallDrainHalted
        expr: max by (topic) (seawall_buffer_halted{job="seawall"}) == 1 or max by (topic) (seawall_drain_halted{job="seawall"}) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The drain of {{ $labels.topic }} has halted, since most writes fail."
      - alert: SeawallBacklogUnknown
        expr: max by (topic) (seawall_buffer_backlog_known{job="seawall"}) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "No replica can measure the backlog of {{ $labels.topic }}."
      # A drain that has just started may count writes before its first scrape, which increase() misses.
      - alert: SeawallDeadLetters
        expr: |
          sum by (topic) (increase(seawall_drain_writes_total{job="seawall", result="dead"}[15m])) > 0
          or sum by (topic) (seawall_drain_writes_total{job="seawall", result="dead"} and on (instance) time() - process_start_time_seconds{job="seawall"} < 900) > 0
        labels: {severity: warning}
        annotations:
          summary: "Writes of {{ $labels.topic }} have gone to the dead-letter topic."
      - alert: SeawallWritesInDoubt
        expr: |
          sum by (topic) (increase(seawall_drain_writes_total{job="seawall", result="in_doubt"}[15m])) > 0
          or sum by (topic) (seawall_drain_writes_total{job="seawall", result="in_doubt"} and on (instance) time() - process_start_time_seconds{job="seawall"} < 900) > 0
        labels: {severity: critical}
        annotations:
          summary: "It is not known whether the origin has processed some writes of {{ $labels.topic }}."
      - alert: SeawallWritesLost
        expr: |
          max by (topic) (seawall_buffer_lost_writes{job="seawall"} - min_over_time(seawall_buffer_lost_writes{job="seawall"}[1h])) > 0
          or sum by (topic) (increase(seawall_drain_writes_total{job="seawall", result="lost"}[15m])) > 0
          or sum by (topic) (seawall_drain_writes_total{job="seawall", result="lost"} and on (instance) time() - process_start_time_seconds{job="seawall"} < 900) > 0
        labels: {severity: critical}
        annotations:
          summary: "Kafka has removed writes of {{ $labels.topic }} before they were delivered."
