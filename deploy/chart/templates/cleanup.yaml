{{- /*
Cleanup runs after the release is deleted, not before, so that no roller is left to put the marks back.
Pods that are still terminating can no longer renew their Lease, and it waits for that to lapse.
Where hooks are applied like any other object, the Job finds the Deployment and does nothing.

The Job, its roles and the policies that confine them are one hook. Helm deletes the hooks that came before one that
fails or times out, and would so take the roles from a Job that is still at work.
*/ -}}
{{- if .Values.cleanup.enabled }}
{{- $hook := dict "helm.sh/hook" "post-delete" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{- $copy := dict "root" . "cleanup" true }}
{{- $job := dict "root" . "component" "cleanup" "args" (list "cleanup" "--wait" "2m" "--if-uninstalled") "retries" 2 }}
{{- $parts := list (include "zoneroller.admission" $copy) (include "zoneroller.access" $copy) (include "zoneroller.job" $job) -}}
apiVersion: v1
kind: List
metadata:
  name: zoneroller-cleanup
  annotations:
    {{- toYaml $hook | nindent 4 }}
items:
  {{- range compact $parts | join "\n---\n" | splitList "\n---\n" }}
  {{- /* Argo CD and kubectl take a list apart, and see only the items' own annotations. */}}
  {{- $own := dict "metadata" (dict "annotations" $hook "labels" (dict "app.kubernetes.io/component" "cleanup")) }}
  - {{ merge (fromYaml .) $own | toYaml | indent 4 | trim }}
  {{- end }}
{{- end }}
