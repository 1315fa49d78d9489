{{/* The ConfigMap of a group such as "asg/general". It must equal journal.Name in the Go code. */}}
{{- define "zoneroller.journal" -}}
{{- $id := splitn "/" 2 . }}
{{- $readable := regexReplaceAll "[^a-z0-9]+" (lower $id._1) "-" | trunc 40 | trimAll "-" }}
{{- printf "zoneroller-%s-%s-%s" $id._0 $readable (sha256sum $id._1 | trunc 8) }}
{{- end }}

{{/* Not empty when the journals' names cannot be known. */}}
{{- define "zoneroller.anyJournal" -}}
{{- $former := .Values.rbac.formerGroups }}
{{- if or .Values.asgTags (has "*" .Values.nodePools) (has "asg/*" $former) (has "nodepool/*" $former) }}true{{ end }}
{{- end }}

{{/*
Every journal that is known, as a JSON array. A group that was dropped keeps its own until its loans are returned.
Where Helm cannot see the cluster, lookup finds nothing, and rbac.formerGroups does the same job.
*/}}
{{- define "zoneroller.journals" -}}
{{- $groups := without .Values.rbac.formerGroups "asg/*" "nodepool/*" }}
{{- range .Values.asg }}{{ $groups = append $groups (print "asg/" .) }}{{ end }}
{{- range without .Values.nodePools "*" }}{{ $groups = append $groups (print "nodepool/" .) }}{{ end }}
{{- $names := list }}
{{- range $groups }}{{ $names = append $names (include "zoneroller.journal" .) }}{{ end }}
{{- range (lookup "v1" "ConfigMap" .Release.Namespace "").items }}
{{- if eq (dig "metadata" "labels" "zoneroller/record" "" .) "journal" }}{{ $names = append $names .metadata.name }}{{ end }}
{{- end }}
{{- $names | uniq | sortAlpha | toJson }}
{{- end }}

{{/* What the planner reads of any cluster. */}}
{{- define "zoneroller.reads" -}}
- apiGroups: [""]
  resources: [nodes, pods, namespaces, persistentvolumeclaims, persistentvolumes, services]
  verbs: [list, watch]
- apiGroups: [storage.k8s.io]
  resources: [storageclasses, csinodes, volumeattachments]
  verbs: [list, watch]
- apiGroups: [policy]
  resources: [poddisruptionbudgets]
  verbs: [list, watch]
- apiGroups: [apps]
  resources: [daemonsets, deployments, replicasets, statefulsets]
  verbs: [list, watch]
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
  verbs: [list, watch]
# How many pods an operator's resource wants. The subresource shows nothing else of it.
- apiGroups: ["*"]
  resources: ["*/scale"]
  verbs: [get]
{{- end }}

{{- define "zoneroller.karpenterReads" -}}
- apiGroups: [karpenter.sh]
  resources: [nodepools, nodeclaims]
  verbs: [get, list, watch]
- apiGroups: [karpenter.k8s.aws]
  resources: [ec2nodeclasses]
  verbs: [get]
- apiGroups: [eks.amazonaws.com]
  resources: [nodeclasses]
  verbs: [get]
{{- end }}

{{/*
The ServiceAccount's rights. It takes the chart's context as .root, and .cleanup for the copy
that the cleanup Job runs under, after the release's own have been deleted.
*/}}
{{- define "zoneroller.access" -}}
{{- $root := .root }}
{{- $values := $root.Values }}
{{- $suffix := ternary "-cleanup" "" .cleanup }}
{{- $journals := include "zoneroller.journals" $root | fromJsonArray }}
{{- $karpenter := or $values.nodePools (has "nodepool/*" $values.rbac.formerGroups) }}
{{- range $journals }}{{ $karpenter = or $karpenter (hasPrefix "zoneroller-nodepool-" .) }}{{ end }}
{{- $role := dict "root" $root "name" (print "zoneroller" $suffix) "namespace" $root.Release.Namespace }}
{{- $clusterRole := dict "root" $root "name" (print (include "zoneroller.clusterName" $root) $suffix) -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "zoneroller.metadata" $clusterRole }}
rules:
  {{- include "zoneroller.reads" . | nindent 2 }}
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, patch]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  # The check that a node is drained asks whether each pod's DaemonSet exists.
  - apiGroups: [apps]
    resources: [daemonsets]
    verbs: [get]
  {{- if or .cleanup $values.rbac.patchPods (not (has (dig "ROLLER_START_FIRST" "" $values.settings | toString | trim | lower) (list "false" "f" "0"))) }}
  # Starting a successor first takes a label off the old pod. The admission policy allows no more.
  - apiGroups: [""]
    resources: [pods]
    verbs: [patch]
  {{- end }}
  {{- if not .cleanup }}
  # On nodes, and on the workloads that are moved or block one, in their own namespaces.
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
  {{- else if not $karpenter }}
  # Cleanup points out drift budgets that are still at zero.
  - apiGroups: [karpenter.sh]
    resources: [nodepools]
    verbs: [list]
  {{- end }}
  {{- if $karpenter }}
  {{- include "zoneroller.karpenterReads" . | nindent 2 }}
  - apiGroups: [karpenter.sh]
    resources: [nodeclaims]
    verbs: [create, patch, delete]
  # A NodeClaim's owner reference blocks its pool's deletion, which the API server may guard with this right.
  - apiGroups: [karpenter.sh]
    resources: [nodepools/finalizers]
    verbs: [update]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "zoneroller.metadata" $role }}
rules:
  {{- if not .cleanup }}
  # RBAC cannot limit create by name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  {{- else }}
  # Cleanup does nothing while the Deployment exists, and deletes its own account last.
  - apiGroups: [apps]
    resources: [deployments]
    resourceNames: [zoneroller]
    verbs: [get]
  - apiGroups: [""]
    resources: [serviceaccounts]
    resourceNames: [zoneroller]
    verbs: [delete]
  {{- end }}
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [zoneroller]
    verbs: [get, {{ ternary "delete" "update" .cleanup }}]
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create, list, watch]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [zoneroller-orders]
    verbs: [get{{ if .cleanup }}, delete{{ end }}]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [zoneroller-history, zoneroller-settings]
    verbs: [get, update{{ if .cleanup }}, delete{{ end }}]
  - apiGroups: [""]
    resources: [configmaps]
    {{- if include "zoneroller.anyJournal" $root }}
    # The names of the journals are unknown. This covers every ConfigMap of the namespace,
    # and only the admission policy narrows it.
    {{- else }}
    resourceNames:
      {{- toYaml $journals | nindent 6 }}
    {{- end }}
    verbs: [get, update, delete]
{{- $subjects := list (dict "kind" "ServiceAccount" "name" "zoneroller" "namespace" $root.Release.Namespace) }}
---
{{ include "zoneroller.binding" (merge (dict "kind" "ClusterRole" "subjects" $subjects) $clusterRole) }}
---
{{ include "zoneroller.binding" (merge (dict "kind" "Role" "subjects" $subjects) $role) }}
{{- end }}

{{- define "zoneroller.binding" -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ .kind }}Binding
{{ include "zoneroller.metadata" . }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ .kind }}
  name: {{ .name }}
subjects:
  {{- toYaml .subjects | nindent 2 }}
{{- end }}
