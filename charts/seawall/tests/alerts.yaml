rule_files: [../files/alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'seawall_degraded{job="seawall", reason="config_refused"}', values: 0 stale}
      - {series: 'seawall_config_ok{job="seawall", pod="drain"}', values: 1x30}
    alert_rule_test:
      - alertname: SeawallDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, job: seawall}
            exp_annotations: {summary: "No replica of Seawall reports."}
  - interval: 1m
    input_series:
      - {series: 'seawall_degraded{job="seawall", reason="config_refused"}', values: 0x30}
    alert_rule_test: [{alertname: SeawallDown, eval_time: 20m}]

  - interval: 1m
    input_series:
      - {series: 'seawall_config_ok{job="seawall", pod="a"}', values: 1x30}
      - {series: 'seawall_config_ok{job="seawall", pod="b"}', values: 0x30}
    alert_rule_test:
      - alertname: SeawallConfigRefused
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: seawall}
            exp_annotations: {summary: "A replica has refused its new configuration."}
  - interval: 1m
    input_series:
      - {series: 'seawall_config_ok{job="seawall"}', values: 1x18 0x1}
    alert_rule_test: [{alertname: SeawallConfigRefused, eval_time: 20m}]

  - interval: 1m
    input_series:
      - {series: 'seawall_degraded{job="seawall", pod="a", reason="state_not_saved"}', values: 0x30}
      - {series: 'seawall_degraded{job="seawall", pod="b", reason="state_not_saved"}', values: 1x30}
    alert_rule_test:
      - alertname: SeawallDegraded
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, reason: state_not_saved}
            exp_annotations: {summary: "A replica serves, but cannot do all that its file asks: state_not_saved."}
  - interval: 1m
    input_series:
      - {series: 'seawall_degraded{job="seawall", reason="prefix_taken"}', values: 0x30}
    alert_rule_test: [{alertname: SeawallDegraded, eval_time: 20m}]

  - interval: 1m
    input_series:
      - {series: 'seawall_requests_without_address_total{job="seawall"}', values: 0+5x30}
    alert_rule_test:
      - alertname: SeawallNoClientAddress
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: seawall}
            exp_annotations: {summary: "Envoy sends no client address, so all clients share one bucket."}
  - interval: 1m
    input_series:
      - {series: 'seawall_requests_without_address_total{job="seawall"}', values: 5x30}
    alert_rule_test: [{alertname: SeawallNoClientAddress, eval_time: 20m}]

  - interval: 1m
    input_series:
      - {series: 'seawall_limit_redis_up{job="seawall", pod="a"}', values: 1x30}
      - {series: 'seawall_limit_redis_up{job="seawall", pod="b"}', values: 0x30}
    alert_rule_test:
      - alertname: SeawallRedisDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, job: seawall}
            exp_annotations: {summary: "Redis does not answer, so limits are per replica."}
  - interval: 1m
    input_series:
      - {series: 'seawall_limit_redis_up{job="seawall"}', values: 1x30}
    alert_rule_test: [{alertname: SeawallRedisDown, eval_time: 20m}]

  - interval: 1m
    input_series:
      - {series: 'seawall_room_state_age_seconds{job="seawall", room="sale"}', values: 0+60x30}
    alert_rule_test:
      - alertname: SeawallLineStalled
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, room: sale}
            exp_annotations: {summary: "A replica cannot read the line of sale, and admits nobody."}
  - interval: 1m
    input_series:
      - {series: 'seawall_room_state_age_seconds{job="seawall", room="sale"}', values: 0.4x30}
    alert_rule_test: [{alertname: SeawallLineStalled, eval_time: 20m}]

  - interval: 1m
    input_series:
      - {series: 'seawall_room_waiting{job="seawall", room="sale"}', values: 900x30}
      - {series: 'seawall_room_admitted{job="seawall", room="sale"}', values: 50x30}
    alert_rule_test:
      - alertname: SeawallNobodyAdmitted
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, room: sale}
            exp_annotations: {summary: "Visitors wait for sale, and none has been admitted for 10 minutes."}
  - interval: 1m
    input_series:
      - {series: 'seawall_room_waiting{job="seawall", room="sale"}', values: 900x30}
      - {series: 'seawall_room_admitted{job="seawall", room="sale"}', values: 50+1x30}
      - {series: 'seawall_room_waiting{job="seawall", room="early"}', values: 900x30}
      - {series: 'seawall_room_admitted{job="seawall", room="early"}', values: 0x30}
      - {series: 'seawall_room_limited_by{job="seawall", room="early", limit="opening"}', values: 1x30}
    alert_rule_test: [{alertname: SeawallNobodyAdmitted, eval_time: 20m}]

  - interval: 1m
    input_series:
      - {series: 'seawall_room_clock_offset_seconds{job="seawall", room="sale"}', values: -5x30}
    alert_rule_test:
      - alertname: SeawallClockSkew
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: seawall}
            exp_annotations: {summary: "A replica's clock is over 2 seconds from the line's."}
  - interval: 1m
    input_series:
      - {series: 'seawall_room_clock_offset_seconds{job="seawall", room="sale"}', values: 0.2x30}
    alert_rule_test: [{alertname: SeawallClockSkew, eval_time: 20m}]

  - interval: 1m
    input_series:
      - {series: 'seawall_workload_pods_wanted{job="seawall", workload="shop"}', values: 40x30}
      - {series: 'seawall_workload_pods_ready{job="seawall", workload="shop"}', values: 12x30}
    alert_rule_test:
      - alertname: SeawallPodsMissing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, workload: shop}
            exp_annotations: {summary: "shop has had fewer pods than it needs for 5 minutes."}
  - interval: 1m
    input_series:
      - {series: 'seawall_workload_pods_wanted{job="seawall", workload="shop"}', values: 40x30}
      - {series: 'seawall_workload_pods_ready{job="seawall", workload="shop"}', values: 12x3 40x27}
    alert_rule_test: [{alertname: SeawallPodsMissing, eval_time: 20m}]

  - interval: 1m
    input_series:
      - {series: 'seawall_workload_admission_share{job="seawall", workload="shop"}', values: 0x30}
    alert_rule_test:
      - alertname: SeawallGuardTripped
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, workload: shop}
            exp_annotations: {summary: "A guard of shop holds back most admission."}
  - interval: 1m
    input_series:
      - {series: 'seawall_workload_admission_share{job="seawall", workload="shop"}', values: 0.9x30}
    alert_rule_test: [{alertname: SeawallGuardTripped, eval_time: 20m}]

  - interval: 1m
    input_series:
      - {series: 'seawall_workload_signal_up{job="seawall", workload="shop", signal="pods"}', values: 0x30}
    alert_rule_test:
      - alertname: SeawallSignalLost
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, workload: shop, signal: pods}
            exp_annotations: {summary: "No replica can read pods of shop."}
  - interval: 1m
    input_series:
      - {series: 'seawall_workload_signal_up{job="seawall", pod="a", workload="shop", signal="pods"}', values: 0x30}
      - {series: 'seawall_workload_signal_up{job="seawall", pod="b", workload="shop", signal="pods"}', values: 1x30}
    alert_rule_test: [{alertname: SeawallSignalLost, eval_time: 20m}]

  - interval: 1m
    input_series:
      - {series: 'seawall_refusals_total{job="seawall", route="catalog", reason="wait_expired"}', values: 0+50x30}
      - {series: 'seawall_requests_total{job="seawall", route="catalog"}', values: 0+1000x30}
    alert_rule_test:
      - alertname: SeawallShedding
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, route: catalog}
            exp_annotations: {summary: "Over 1% of the requests for catalog get 503."}
  - interval: 1m
    input_series:
      - {series: 'seawall_refusals_total{job="seawall", route="catalog", reason="rate_limited"}', values: 0+900x30}
      - {series: 'seawall_refusals_total{job="seawall", route="catalog", reason="no_pod"}', values: 0+5x30}
      - {series: 'seawall_requests_total{job="seawall", route="catalog"}', values: 0+1000x30}
    alert_rule_test: [{alertname: SeawallShedding, eval_time: 20m}]

  - interval: 1m
    input_series:
      - {series: 'seawall_refusals_total{job="seawall", route="orders", reason="write_unknown"}', values: 0+5x30}
    alert_rule_test:
      - alertname: SeawallWritesRefused
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, route: orders}
            exp_annotations: {summary: "Kafka does not take the writes of orders."}
  - interval: 1m
    input_series:
      - {series: 'seawall_refusals_total{job="seawall", route="orders", reason="key_reused"}', values: 0+5x30}
    alert_rule_test: [{alertname: SeawallWritesRefused, eval_time: 20m}]

  - interval: 1m
    input_series:
      - {series: 'seawall_drain_oldest_age_seconds{job="seawall", topic="orders"}', values: 0+60x30}
    alert_rule_test:
      - alertname: SeawallDrainBehind
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, topic: orders}
            exp_annotations: {summary: "A write in orders has waited for over 5 minutes."}
  - interval: 1m
    input_series:
      - {series: 'seawall_drain_oldest_age_seconds{job="seawall", topic="orders"}', values: 20x30}
    alert_rule_test: [{alertname: SeawallDrainBehind, eval_time: 20m}]

  # The drain has died, and no new write comes.
  - interval: 1m
    input_series:
      - {series: 'seawall_buffer_oldest_age_seconds{job="seawall", topic="orders"}', values: 0+60x200}
      - {series: 'seawall_drain_oldest_age_seconds{job="seawall", topic="orders"}', values: 0 stale}
    alert_rule_test:
      - alertname: SeawallDrainBehind
        eval_time: 3h
        exp_alerts:
          - exp_labels: {severity: warning, topic: orders}
            exp_annotations: {summary: "A write in orders has waited for over 5 minutes."}

  - interval: 1m
    input_series:
      - {series: 'seawall_buffer_backlog{job="seawall", topic="orders"}', values: 7x200}
      - {series: 'seawall_buffer_drains{job="seawall", topic="orders"}', values: 1 0x200}
    alert_rule_test:
      - alertname: SeawallDrainAbsent
        eval_time: 3h
        exp_alerts:
          - exp_labels: {severity: critical, topic: orders}
            exp_annotations: {summary: "Writes wait in orders, and no drain is running."}
  - interval: 1m
    input_series:
      - {series: 'seawall_buffer_backlog{job="seawall", topic="orders"}', values: 7x30}
      - {series: 'seawall_buffer_drains{job="seawall", topic="orders"}', values: 1x30}
    alert_rule_test: [{alertname: SeawallDrainAbsent, eval_time: 20m}]
  - interval: 1m
    input_series:
      - {series: 'seawall_buffer_backlog{job="seawall", topic="orders"}', values: 0x30}
      - {series: 'seawall_buffer_drains{job="seawall", topic="orders"}', values: 0x30}
    alert_rule_test: [{alertname: SeawallDrainAbsent, eval_time: 20m}]

  - interval: 1m
    input_series:
      - {series: 'seawall_buffer_halted{job="seawall", topic="orders"}', values: 0x10 1x20}
    alert_rule_test:
      - alertname: SeawallDrainHalted
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, topic: orders}
            exp_annotations: {summary: "The drain of orders has halted, since most writes fail."}
  - interval: 1m
    input_series:
      - {series: 'seawall_drain_halted{job="seawall", topic="orders"}', values: 0x10 1x20}
    alert_rule_test:
      - alertname: SeawallDrainHalted
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, topic: orders}
            exp_annotations: {summary: "The drain of orders has halted, since most writes fail."}
  - interval: 1m
    input_series:
      - {series: 'seawall_buffer_halted{job="seawall", topic="orders"}', values: 0x19 1 0x10}
    alert_rule_test: [{alertname: SeawallDrainHalted, eval_time: 20m}]

  - interval: 1m
    input_series:
      - {series: 'seawall_buffer_backlog_known{job="seawall", topic="orders"}', values: 0x30}
    alert_rule_test:
      - alertname: SeawallBacklogUnknown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, topic: orders}
            exp_annotations: {summary: "No replica can measure the backlog of orders."}
  - interval: 1m
    input_series:
      - {series: 'seawall_buffer_backlog_known{job="seawall", topic="orders"}', values: 0 1x30}
    alert_rule_test: [{alertname: SeawallBacklogUnknown, eval_time: 20m}]

  - interval: 1m
    input_series:
      - {series: 'seawall_drain_writes_total{job="seawall", instance="a", topic="orders", result="in_doubt"}', values: 0x15 1x15}
    alert_rule_test:
      - alertname: SeawallWritesInDoubt
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, topic: orders}
            exp_annotations: {summary: "It is not known whether the origin has processed some writes of orders."}
  # A killed drain's successor has counted them before its first scrape.
  - interval: 1m
    input_series:
      - {series: 'seawall_drain_writes_total{job="seawall", instance="a", topic="orders", result="in_doubt"}', values: _x15 8x15}
      - {series: 'process_start_time_seconds{job="seawall", instance="a"}', values: _x15 890x15}
    alert_rule_test:
      - alertname: SeawallWritesInDoubt
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, topic: orders}
            exp_annotations: {summary: "It is not known whether the origin has processed some writes of orders."}
  - interval: 1m
    input_series:
      - {series: 'seawall_drain_writes_total{job="seawall", instance="a", topic="orders", result="in_doubt"}', values: 8x30}
      - {series: 'process_start_time_seconds{job="seawall", instance="a"}', values: 0x30}
    alert_rule_test: [{alertname: SeawallWritesInDoubt, eval_time: 20m}]

  - interval: 1m
    input_series:
      - {series: 'seawall_buffer_lost_writes{job="seawall", topic="orders"}', values: 3x10 9x20}
    alert_rule_test:
      - alertname: SeawallWritesLost
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, topic: orders}
            exp_annotations: {summary: "Kafka has removed writes of orders before they were delivered."}
  - interval: 1m
    input_series:
      - {series: 'seawall_drain_writes_total{job="seawall", instance="a", topic="orders", result="lost"}', values: 0x15 4x15}
    alert_rule_test:
      - alertname: SeawallWritesLost
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, topic: orders}
            exp_annotations: {summary: "Kafka has removed writes of orders before they were delivered."}
  - interval: 1m
    input_series:
      - {series: 'seawall_buffer_lost_writes{job="seawall", topic="orders"}', values: 3x30}
    alert_rule_test: [{alertname: SeawallWritesLost, eval_time: 20m}]

  - interval: 1m
    input_series:
      - {series: 'seawall_drain_writes_total{job="seawall", topic="orders", result="dead"}', values: 0x15 1x15}
    alert_rule_test:
      - alertname: SeawallDeadLetters
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, topic: orders}
            exp_annotations: {summary: "Writes of orders have gone to the dead-letter topic."}
  - interval: 1m
    input_series:
      - {series: 'seawall_drain_writes_total{job="seawall", topic="orders", result="done"}', values: 0+9x30}
      - {series: 'seawall_drain_writes_total{job="seawall", topic="orders", result="dead"}', values: 1x30}
    alert_rule_test: [{alertname: SeawallDeadLetters, eval_time: 20m}]

  - interval: 1m
    input_series:
      - {series: 'envoy_http_local_rate_limit_rate_limited{job="seawall"}', values: 0+9x30}
      - {series: 'envoy_http_downstream_rq_overload_close{job="seawall"}', values: 7x30}
    alert_rule_test:
      - alertname: SeawallEdgeFull
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, job: seawall}
            exp_annotations: {summary: "The edge refuses requests that are beyond its rate, its memory or its CPU."}
  - interval: 1m
    input_series:
      - {series: 'envoy_http_local_rate_limit_rate_limited{job="seawall"}', values: 7x30}
      - {series: 'envoy_http_downstream_rq_overload_close{job="seawall"}', values: 0+9x30}
    alert_rule_test:
      - alertname: SeawallEdgeFull
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, job: seawall}
            exp_annotations: {summary: "The edge refuses requests that are beyond its rate, its memory or its CPU."}
  - interval: 1m
    input_series:
      - {series: 'envoy_listener_downstream_cx_overload_reject{job="seawall"}', values: 0+9x30}
    alert_rule_test:
      - alertname: SeawallEdgeFull
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, job: seawall}
            exp_annotations: {summary: "The edge refuses requests that are beyond its rate, its memory or its CPU."}
  - interval: 1m
    input_series:
      - {series: 'envoy_listener_downstream_global_cx_overflow{job="seawall"}', values: 0+9x30}
    alert_rule_test:
      - alertname: SeawallEdgeFull
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, job: seawall}
            exp_annotations: {summary: "The edge refuses requests that are beyond its rate, its memory or its CPU."}
  - interval: 1m
    input_series:
      - {series: 'seawall_refusals_total{job="seawall", reason="overloaded"}', values: 0+9x30}
    alert_rule_test:
      - alertname: SeawallEdgeFull
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, job: seawall}
            exp_annotations: {summary: "The edge refuses requests that are beyond its rate, its memory or its CPU."}
  - interval: 1m
    input_series:
      - {series: 'envoy_http_local_rate_limit_rate_limited{job="seawall"}', values: 7x30}
      - {series: 'envoy_http_downstream_rq_overload_close{job="seawall"}', values: 7x30}
    alert_rule_test: [{alertname: SeawallEdgeFull, eval_time: 20m}]
