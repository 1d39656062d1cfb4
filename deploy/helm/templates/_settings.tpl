{{/* Non-empty if the nodes use an external Redis. */}}
{{- define "recapito.hasExternalRedis" -}}
{{ if or (index .Values.secrets "redis-url") (index .Values.flags "redis-url") (index .Values.flags "redis-url-file") }}true{{ end }}
{{- end }}

{{/* Non-empty for the name of a flag that export, import and check also take. */}}
{{- define "recapito.isStorageFlag" -}}
{{ regexFind "^(redis-(mode|prefix|tls-(ca|cert|key|server-name))|partitions|wait-replicas|assume-durable-redis|allow-lossy-redis|memory|disk|(redis-url|archive-url|encryption-key)(-file)?)$" . }}
{{- end }}

{{/* Takes a flag's name and value. Helm would print 1048576 as 1.048576e+06, and Kubernetes would expand $(NAME). */}}
{{- define "recapito.formatValue" -}}
{{- if and (eq .name "archive-url") (kindIs "bool" .value) (not .value) -}}
off{{/* YAML reads an unquoted off as false. */}}
{{- else if kindIs "float64" .value -}}
{{ toJson .value }}
{{- else -}}
{{ toString .value | replace "$" "$$" }}
{{- end }}
{{- end }}

{{- define "recapito.formatVariableName" -}}
RECAPITO_{{ upper . | replace "-" "_" }}
{{- end }}

{{/* Most flags are arguments, so that a misspelled one stops the pod instead of being ignored. */}}
{{- define "recapito.args" -}}
- serve
{{- range $name, $values := .Values.flags }}
{{- if not (or (kindIs "invalid" $values) (include "recapito.isStorageFlag" $name)) }}
{{- range ternary $values (list $values) (kindIs "slice" $values) }}
- {{ print "--" $name "=" (include "recapito.formatValue" (dict "name" $name "value" .)) | quote }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}

{{/* Storage flags and secrets are variables, so that commands under kubectl exec inherit them. */}}
{{- define "recapito.env" -}}
- name: RECAPITO_LISTEN
  value: {{ print .Values.listen.host ":" (int .Values.listen.port) | quote }}
- name: RECAPITO_DATA_DIR
  value: {{ .Values.persistence.mountPath | quote }}
{{- if or (include "recapito.hasExternalRedis" .) (index .Values.secrets "api-key") }}
- name: RECAPITO_URL
  value: "http://127.0.0.1:{{ int .Values.listen.port }}"
{{- end }}
{{- range $name, $value := .Values.flags }}
{{- if and (not (kindIs "invalid" $value)) (include "recapito.isStorageFlag" $name) }}
- name: {{ include "recapito.formatVariableName" $name }}
  value: {{ include "recapito.formatValue" (dict "name" $name "value" $value) | quote }}
{{- end }}
{{- end }}
{{- range $name, $secret := .Values.secrets }}
- name: {{ include "recapito.formatVariableName" $name }}
  valueFrom:
    secretKeyRef:
      name: {{ $secret.name | quote }}
      key: {{ $secret.key | default $name | quote }}
{{- end }}
{{- with .Values.extraEnv }}
{{ toYaml . }}
{{- end }}
{{- end }}
