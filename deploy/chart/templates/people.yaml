{{- range $who, $subjects := dict "viewer" .Values.rbac.viewers "planner" .Values.rbac.planners "operator" .Values.rbac.operators }}
{{- $role := dict "root" $ "kind" "Role" "name" (print "zoneroller-" $who) "namespace" $.Release.Namespace "subjects" $subjects }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "zoneroller.metadata" $role }}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [list{{ if eq $who "planner" }}, watch{{ end }}]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [zoneroller]
    verbs: [get]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [zoneroller-history, zoneroller-orders, zoneroller-settings]
    verbs: [get]
  {{- if eq $who "operator" }}
  # The first order creates its ConfigMap by a server-side apply, which RBAC can limit by name.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [zoneroller-orders]
    verbs: [create, patch, update]
  {{- end }}
{{- if $subjects }}
---
{{ include "zoneroller.binding" $role }}
{{- end }}
{{- if ne $who "viewer" }}
{{- $clusterRole := dict "root" $ "kind" "ClusterRole" "name" (print (include "zoneroller.clusterName" $) "-" $who) "subjects" $subjects }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "zoneroller.metadata" $clusterRole }}
rules:
  {{- if eq $who "planner" }}
  {{- include "zoneroller.reads" . | nindent 2 }}
  {{- include "zoneroller.karpenterReads" . | nindent 2 }}
  {{- else }}
  # Orders look their nodes up.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list]
  {{- end }}
{{- if $subjects }}
---
{{ include "zoneroller.binding" $clusterRole }}
{{- end }}
{{- end }}
{{- end }}
