# A Prometheus rule file. The chart's PrometheusRule holds the same rules.
groups:
  - name: zoneroller
    rules:
      - alert: ZonerollerStalled
        expr: sum by (group) (increase(zoneroller_stalls_total[30m])) > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.group }} lost a replacement, and capacity was raised again."
          runbook: docs/runbook.md#zonerollerstalled
      - alert: ZonerollerNoProgress
        expr: >-
          time() - max by (group) (zoneroller_last_progress_timestamp_seconds) > 90 * 60
          and max by (group) (zoneroller_group_rolling) == 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.group }} is rolling, but has not moved on for 90 minutes."
          runbook: docs/runbook.md#zonerollernoprogress
      - alert: ZonerollerHalted
        expr: max by (group) (zoneroller_group_halted) == 1
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "The revision of {{ $labels.group }} is halted, and its new nodes may not work."
          runbook: docs/runbook.md#zonerollerhalted
      - alert: ZonerollerNodesBlocked
        # Not by reason: a node that alternates between two would restart the hour each time. An owner's hold ends by itself.
        expr: sum by (group) (max by (group, reason) (zoneroller_blocked_nodes{reason!="OwnerHold"})) > 0
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: "{{ $value }} outdated nodes of {{ $labels.group }} cannot be replaced."
          runbook: docs/runbook.md#zonerollernodesblocked
      - alert: ZonerollerDeadlineMissed
        expr: >-
          max by (group) (zoneroller_deadline_missed) == 1
          or min by (group) (zoneroller_deadline_timestamp_seconds) < time()
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: "Nodes of {{ $labels.group }} will not be replaced by their deadline."
          runbook: docs/runbook.md#zonerollerdeadlinemissed
      - alert: ZonerollerPodStranded
        expr: max by (reason) (zoneroller_stranded_pods) > 0
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: "{{ $value }} pods cannot start: {{ $labels.reason }}."
          runbook: docs/runbook.md#zonerollerpodstranded
      - alert: ZonerollerInstanceRefresh
        expr: max by (group) (zoneroller_group_held{reason="InstanceRefresh"}) == 1
        labels:
          severity: critical
        annotations:
          summary: "An instance refresh is terminating nodes of {{ $labels.group }} without the roller's guards."
          runbook: docs/runbook.md#zonerollerinstancerefresh
      - alert: ZonerollerGroupHeld
        expr: >-
          max by (group, reason) (zoneroller_group_held{reason=~"GroupMissing|GroupUnreadable|CallFailed|BadOverride|JournalTooNew|ProcessSuspended|PoolNotReady|MisspeltSetting|BadOrder|WindowTooShort"}) == 1
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.group }} cannot roll: {{ $labels.reason }}."
          runbook: docs/runbook.md#zonerollergroupheld
      - alert: ZonerollerNoLeader
        expr: absent(zoneroller_leader == 1)
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: No replica of zoneroller is running the loop.
          runbook: docs/runbook.md#zonerollernoleader
