{{/* The Lease's name is fixed, so a namespace holds one release, and only cluster-wide names need to differ. */}}
{{- define "zoneroller.clusterName" -}}
zoneroller{{ if ne .Release.Namespace "kube-system" }}-{{ .Release.Namespace }}{{ end }}
{{- end }}

{{- define "zoneroller.labels" -}}
app.kubernetes.io/name: zoneroller
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{- define "zoneroller.selector" -}}
app.kubernetes.io/name: zoneroller
app.kubernetes.io/component: roller
{{- end }}

{{/* Fails on values that the schema cannot judge, or could not explain. */}}
{{- define "zoneroller.check" -}}
{{- if not (or .Values.asg .Values.asgTags .Values.nodePools) }}
{{- fail "nothing to roll: set asg, asgTags or nodePools" }}
{{- end }}
{{- range .Values.asgTags }}
{{- if regexMatch "^[^=]*=$" . }}{{ fail (printf "asgTags has %q, with no value: give one, or leave the = out to select every group that has the tag" .) }}{{ end }}
{{- end }}
{{- $reserved := dict
  "ROLLER_ASG" "use the value asg, from which the Role is derived"
  "ROLLER_ASG_TAGS" "use the value asgTags, from which the Role is derived"
  "ROLLER_NODEPOOLS" "use the value nodePools, from which the roles are derived"
  "ROLLER_HTTP_ADDR" "use the value port"
  "ROLLER_NAMESPACE" "it is the release's namespace"
  "ROLLER_LEADER_ELECT" "the replicas and the cleanup Job depend on the Lease"
  "ROLLER_KUBERNETES" "the replicas and the cleanup Job depend on the Lease" }}
{{- $names := keys .Values.settings }}
{{- range .Values.extraEnv }}{{ $names = append $names .name }}{{ end }}
{{- range sortAlpha $names }}
{{- if hasKey $reserved . }}{{ fail (printf "%s cannot be set in this chart: %s" . (get $reserved .)) }}{{ end }}
{{- include "zoneroller.checkSpelling" (dict "root" $ "name" .) }}
{{- end }}
{{- end }}

{{/* Takes .root and .name, and optionally .namespace, .labels and .annotations. */}}
{{- define "zoneroller.metadata" -}}
metadata:
  name: {{ .name }}
  {{- with .namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- merge (include "zoneroller.labels" .root | fromYaml) (.labels | default dict) | toYaml | nindent 4 }}
  {{- with .annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
