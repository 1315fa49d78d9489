{{/* The policies that confine the ServiceAccount where RBAC cannot. It takes .root and .cleanup, as zoneroller.access does. */}}
{{- define "zoneroller.admission" -}}
{{- if .root.Values.rbac.admissionPolicy }}
{{- $name := include "zoneroller.clusterName" .root }}
{{- $suffix := ternary "-cleanup" "" .cleanup -}}
{{ include "zoneroller.policy" (merge (dict "name" (print $name $suffix) "resource" "configmaps" "operations" "CREATE, UPDATE, DELETE" "rules" "zoneroller.ownConfigMaps") .) }}
---
{{ include "zoneroller.policy" (merge (dict "name" (print $name ".pods" $suffix) "resource" "pods" "operations" "UPDATE" "rules" "zoneroller.releaseOnly") .) }}
{{- end }}
{{- end }}

{{- define "zoneroller.ownConfigMaps" -}}
# Whoever can write or create aws-auth in kube-system owns the cluster, and RBAC knows no name prefixes.
validations:
  - expression: "(oldObject == null ? object : oldObject).metadata.name.startsWith('zoneroller-')"
    message: zoneroller may write only ConfigMaps whose names start with zoneroller-
{{- end }}

{{- define "zoneroller.releaseOnly" -}}
# Whoever can patch a pod can change its image. Starting a successor first takes one label and three annotations.
variables:
  {{- range $field := list "labels" "annotations" }}
  - name: {{ $field }}
    expression: "object.metadata.?{{ $field }}.orValue({})"
  - name: old_{{ $field }}
    expression: "oldObject.metadata.?{{ $field }}.orValue({})"
  {{- end }}
validations:
  - expression: >-
      object.spec == oldObject.spec
      && object.metadata.?ownerReferences.orValue([]) == oldObject.metadata.?ownerReferences.orValue([])
      && object.metadata.?finalizers.orValue([]) == oldObject.metadata.?finalizers.orValue([])
    message: zoneroller may not change the spec, the owners or the finalizers of a pod
  {{- $own := dict "labels" (list "pod-template-hash")
    "annotations" (list "zoneroller/released" "argocd.argoproj.io/sync-options" "argocd.argoproj.io/compare-options") }}
  {{- range $field, $keys := $own }}
  - expression: >-
      [variables.{{ $field }}, variables.old_{{ $field }}].all(side, side.all(key,
      key in {{ toJson $keys }}
      || key in variables.{{ $field }} && key in variables.old_{{ $field }} && variables.{{ $field }}[key] == variables.old_{{ $field }}[key]))
    message: "zoneroller may change only these {{ $field }} of a pod: {{ join ", " $keys }}"
  {{- end }}
{{- end }}

{{- define "zoneroller.policy" -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ include "zoneroller.metadata" . }}
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [{{ .resource }}]
        operations: [{{ .operations }}]
  matchConditions:
    - name: roller
      expression: request.userInfo.username == 'system:serviceaccount:{{ .root.Release.Namespace }}:zoneroller'
  {{- include .rules . | nindent 2 }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
{{ include "zoneroller.metadata" . }}
spec:
  policyName: {{ .name }}
  validationActions: [Deny]
{{- end }}
