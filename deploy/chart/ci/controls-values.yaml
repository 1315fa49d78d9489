# Groups by tag and one NodePool, with approval, a window, a gate, notifications and monitoring.
image:
  repository: zoneroller
asgTags: [zoneroller/managed=true, kubernetes.io/cluster/production]
nodePools: [databases]
aws:
  roleArn: arn:aws:iam::111122223333:role/zoneroller
settings:
  ROLLER_APPROVAL: manual
  ROLLER_CAN_INCREASE_MAX: true
  ROLLER_MAX_DRAINING: 3
  ROLLER_WINDOWS: Mon-Fri 22:00-06:00 Europe/Berlin
  ROLLER_GATE_PROMETHEUS_URL: http://prometheus-operated.monitoring:9090
  ROLLER_GATE_QUERY: >-
    max(cnpg_pg_replication_lag{namespace="db"}) < 10
    and min(cnpg_pg_replication_is_wal_receiver_up{namespace="db"} >= bool cnpg_pg_replication_in_recovery{namespace="db"}) == 1
extraEnv:
  - name: ROLLER_NOTIFY_URL
    valueFrom:
      secretKeyRef: {name: zoneroller-webhook, key: url}
rbac:
  operators:
    - {kind: Group, name: platform}
  planners:
    - {kind: Group, name: platform}
  viewers:
    - {kind: Group, name: developers}
serviceMonitor:
  enabled: true
prometheusRule:
  enabled: true
