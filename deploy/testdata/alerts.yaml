# Cases for "promtool test rules". A sample is a minute. Two replicas are scraped, and only the leader has groups.
rule_files: [../chart/files/alerts.yaml]
evaluation_interval: 1m

tests:
  - name: a healthy roll, with a change of leader, a short block and a closed window
    interval: 1m
    input_series:
      - {series: 'zoneroller_leader{pod="a"}', values: 1x59 stale}
      - {series: 'zoneroller_leader{pod="b"}', values: 0x61 1x300}
      - {series: 'zoneroller_stalls_total{pod="a", group="asg/general"}', values: 0x59 stale}
      - {series: 'zoneroller_stalls_total{pod="b", group="asg/general"}', values: _x62 0x300}
      - {series: 'zoneroller_group_halted{pod="a", group="asg/general"}', values: 0x59 stale}
      - {series: 'zoneroller_group_halted{pod="b", group="asg/general"}', values: _x62 0x300}
      - {series: 'zoneroller_group_rolling{pod="a", group="asg/general"}', values: 1x59 stale}
      - {series: 'zoneroller_group_rolling{pod="b", group="asg/general"}', values: _x62 1x57 0x200 1x40}
      - {series: 'zoneroller_last_progress_timestamp_seconds{pod="a", group="asg/general"}', values: 0+60x59 stale}
      - {series: 'zoneroller_last_progress_timestamp_seconds{pod="b", group="asg/general"}', values: _x62 3720+60x57 7140x203 19440+60x37}
      - {series: 'zoneroller_group_held{pod="b", group="asg/general", reason="OutsideWindow"}', values: _x120 1x200 stale}
      - {series: 'zoneroller_blocked_nodes{pod="a", group="asg/general", reason="NoDestination"}', values: _x10 1x40 stale}
      - {series: 'zoneroller_blocked_nodes{pod="b", group="asg/general", reason="OwnerHold"}', values: _x62 1x300}
      - {series: 'zoneroller_deadline_timestamp_seconds{pod="b", group="asg/general"}', values: _x62 18000x200 stale}
      - {series: 'zoneroller_deadline_missed{pod="b", group="asg/general"}', values: _x62 0x30 1x5 0x260}
      - {series: 'zoneroller_stranded_pods{pod="a", reason="VolumeZone"}', values: _x20 1x5 stale}
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertstate="firing"}[6h])
        eval_time: 6h
        exp_samples: []

  - name: a stall
    interval: 1m
    input_series:
      - {series: 'zoneroller_stalls_total{group="asg/general"}', values: 0x10 1x60}
      - {series: 'zoneroller_stalls_total{group="asg/other"}', values: 0x71}
    alert_rule_test:
      - eval_time: 12m
        alertname: ZonerollerStalled
        exp_alerts:
          - exp_labels: {group: asg/general, severity: warning}
            exp_annotations:
              summary: asg/general lost a replacement, and capacity was raised again.
              runbook: docs/runbook.md#zonerollerstalled
      - {eval_time: 45m, alertname: ZonerollerStalled}

  - name: a deadline that will be missed, and one that has passed
    interval: 1m
    input_series:
      - {series: 'zoneroller_deadline_missed{group="asg/general"}', values: 0x9 1x20 0x40}
      - {series: 'zoneroller_deadline_timestamp_seconds{group="asg/general"}', values: 86400x70}
      - {series: 'zoneroller_deadline_timestamp_seconds{group="nodepool/late"}', values: 2400x70}
    alert_rule_test:
      - {eval_time: 15m, alertname: ZonerollerDeadlineMissed}
      - eval_time: 25m
        alertname: ZonerollerDeadlineMissed
        exp_alerts:
          - exp_labels: {group: asg/general, severity: critical}
            exp_annotations:
              summary: Nodes of asg/general will not be replaced by their deadline.
              runbook: docs/runbook.md#zonerollerdeadlinemissed
      - eval_time: 60m
        alertname: ZonerollerDeadlineMissed
        exp_alerts:
          - exp_labels: {group: nodepool/late, severity: critical}
            exp_annotations:
              summary: Nodes of nodepool/late will not be replaced by their deadline.
              runbook: docs/runbook.md#zonerollerdeadlinemissed

  - name: a roll that stands still
    interval: 1m
    input_series:
      - {series: 'zoneroller_group_rolling{group="asg/general"}', values: 1x120}
      - {series: 'zoneroller_last_progress_timestamp_seconds{group="asg/general"}', values: 0x120}
    alert_rule_test:
      - {eval_time: 95m, alertname: ZonerollerNoProgress}
      - eval_time: 102m
        alertname: ZonerollerNoProgress
        exp_alerts:
          - exp_labels: {group: asg/general, severity: warning}
            exp_annotations:
              summary: asg/general is rolling, but has not moved on for 90 minutes.
              runbook: docs/runbook.md#zonerollernoprogress

  - name: a halt
    interval: 1m
    input_series:
      - {series: 'zoneroller_group_halted{group="asg/general"}', values: 0x4 1x10}
    alert_rule_test:
      - eval_time: 8m
        alertname: ZonerollerHalted
        exp_alerts:
          - exp_labels: {group: asg/general, severity: critical}
            exp_annotations:
              summary: The revision of asg/general is halted, and its new nodes may not work.
              runbook: docs/runbook.md#zonerollerhalted

  - name: nodes that stay blocked, for one reason and then another
    interval: 1m
    input_series:
      - {series: 'zoneroller_blocked_nodes{group="asg/general", reason="LocalData"}', values: 2x29 stale}
      - {series: 'zoneroller_blocked_nodes{group="asg/general", reason="NoDestination"}', values: _x30 2x40}
    alert_rule_test:
      - eval_time: 61m
        alertname: ZonerollerNodesBlocked
        exp_alerts:
          - exp_labels: {group: asg/general, severity: warning}
            exp_annotations:
              summary: 2 outdated nodes of asg/general cannot be replaced.
              runbook: docs/runbook.md#zonerollernodesblocked

  - name: stranded pods
    interval: 1m
    input_series:
      - {series: 'zoneroller_stranded_pods{reason="VolumeZone"}', values: 3x15}
    alert_rule_test:
      - eval_time: 11m
        alertname: ZonerollerPodStranded
        exp_alerts:
          - exp_labels: {reason: VolumeZone, severity: critical}
            exp_annotations:
              summary: "3 pods cannot start: VolumeZone."
              runbook: docs/runbook.md#zonerollerpodstranded

  - name: groups held by a refresh, by a failure and by a person
    interval: 1m
    input_series:
      - {series: 'zoneroller_group_held{group="asg/refreshed", reason="InstanceRefresh"}', values: 1x40}
      - {series: 'zoneroller_group_held{group="asg/denied", reason="CallFailed"}', values: 1x40}
      - {series: 'zoneroller_group_held{group="asg/paused", reason="Paused"}', values: 1x40}
    alert_rule_test:
      - eval_time: 1m
        alertname: ZonerollerInstanceRefresh
        exp_alerts:
          - exp_labels: {group: asg/refreshed, severity: critical}
            exp_annotations:
              summary: An instance refresh is terminating nodes of asg/refreshed without the roller's guards.
              runbook: docs/runbook.md#zonerollerinstancerefresh
      - {eval_time: 20m, alertname: ZonerollerGroupHeld}
      - eval_time: 31m
        alertname: ZonerollerGroupHeld
        exp_alerts:
          - exp_labels: {group: asg/denied, reason: CallFailed, severity: warning}
            exp_annotations:
              summary: "asg/denied cannot roll: CallFailed."
              runbook: docs/runbook.md#zonerollergroupheld

  - name: replicas that run, but do not lead
    interval: 1m
    input_series:
      - {series: 'zoneroller_leader{pod="a"}', values: 1x4 0x20}
      - {series: 'zoneroller_leader{pod="b"}', values: 0x25}
    alert_rule_test:
      - eval_time: 11m
        alertname: ZonerollerNoLeader
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: No replica of zoneroller is running the loop.
              runbook: docs/runbook.md#zonerollernoleader
