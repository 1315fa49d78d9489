image:
  # Required. No image is published: "make image REPOSITORY=..." pushes one to your own registry.
  repository: ""
  # The chart's appVersion by default.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# What to roll. At least one of these three is required.
# Names of Auto Scaling groups.
asg: []
# Finds the groups that have all these tags, each "key" or "key=value".
asgTags: []
# Names of Karpenter NodePools, or ["*"].
nodePools: []

# Any other variable of docs/settings.md, such as ROLLER_MAX_SURGE: "20%".
settings: {}
# For values from a Secret, such as ROLLER_NOTIFY_URL.
extraEnv: []
envFrom: []

aws:
  # The IAM role for IRSA. Leave it empty with EKS Pod Identity, or to roll only NodePools.
  roleArn: ""
  # The IRSA webhook sets the region when this is empty.
  region: ""

serviceAccount:
  annotations: {}

rbac:
  # Groups taken out of asg or nodePools, as "asg/NAME" or "nodepool/NAME", whose journals the roller
  # has yet to remove. "helm upgrade" and Flux find these themselves; "helm template" and Argo CD cannot.
  # "asg/*" and "nodepool/*" stand for any, at the price of the wider Role that asgTags also needs.
  formerGroups: []
  # Refuse the roller's writes to ConfigMaps that are not its own, and all changes to a pod but those of start before stop.
  admissionPolicy: true
  # Lets the roller patch pods even with ROLLER_START_FIRST=false under settings, for those annotated zoneroller/start-first.
  patchPods: false
  # Subjects that may give orders, such as pause and approve, and wait for a roll.
  operators: []
  # Subjects that may run "zoneroller plan". That takes reading every pod, with its environment.
  planners: []
  # Subjects that may see the status and the history.
  viewers: []

cleanup:
  # Run "zoneroller cleanup" in a Job after "helm uninstall".
  enabled: true

replicas: 2
port: 8080
priorityClassName: system-cluster-critical
resources:
  requests:
    cpu: 100m
    memory: 192Mi
  limits:
    # Also sets GOMEMLIMIT.
    memory: 1Gi
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
affinity: {}
podAnnotations: {}
podLabels: {}

# Both need the Prometheus Operator's CRDs. Labels are those that your Prometheus selects by.
serviceMonitor:
  enabled: false
  labels: {}
prometheusRule:
  enabled: false
  labels: {}
