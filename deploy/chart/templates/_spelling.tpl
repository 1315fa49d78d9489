{{/* Fails on a variable that seems to be the roller's but is no setting, since the roller would hold every roll. */}}
{{- define "zoneroller.checkSpelling" -}}
{{- $known := .root.Files.Get "files/settings.txt" | trim | splitList "\n" }}
{{- if and (regexMatch "(?i)^(zone)?rol+er[-_.]" .name) (not (has .name $known)) }}
{{- fail (printf "%s is not a setting: docs/settings.md lists them" .name) }}
{{- end }}
{{- end }}
