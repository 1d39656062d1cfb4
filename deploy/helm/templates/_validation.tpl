{{/* Fails on values that would expose a secret, split the data or stop every pod. values.schema.json checks the types. */}}
{{- define "recapito.validateValues" -}}
{{- $flags := .Values.flags }}
{{- $secrets := .Values.secrets }}

{{- range $name, $value := $flags }}
{{- if or (has $name (list "api-key" "encryption-key" "oidc-client-secret")) (regexMatch `://[^/@ ]*:[^ ]*@|password=` (toString $value)) }}
{{- fail (printf "flags.%s holds a secret; expected a reference to a Secret in secrets.%s" $name $name) }}
{{- else if hasKey $secrets $name }}
{{- fail (printf "flags.%s and secrets.%s are both set; expected one of them" $name $name) }}
{{- else if has $name (list "listen" "data-dir") }}
{{- fail (printf "flags.%s is set by the chart; expected listen.port or persistence.mountPath" $name) }}
{{- else if has $name (list "tls-cert" "tls-key") }}
{{- fail (printf "flags.%s is not supported, because the probes use HTTP; expected TLS to end at the ingress" $name) }}
{{- end }}
{{- end }}

{{- if include "recapito.hasExternalRedis" . }}
{{- range list "api-key" "encryption-key" "archive-url" }}
{{- if not (or (hasKey $secrets .) (hasKey $flags .) (hasKey $flags (print . "-file"))) }}
{{- fail (printf "redis-url requires secrets.%s%s" . (ternary " with a postgres:// URL, or flags.archive-url: off" ", which `recapito keygen` generates" (eq . "archive-url"))) }}
{{- end }}
{{- end }}
{{- if hasPrefix "sqlite:" (toString (index $flags "archive-url")) }}
{{- fail "flags.archive-url is a SQLite file, but with redis-url the pods have no persistent volume; expected postgres:// or off" }}
{{- end }}
{{- else if gt (int .Values.replicaCount) 1 }}
{{- fail (printf "replicaCount is %d without secrets.redis-url; expected 0 or 1, because nodes cannot share a private Redis" (int .Values.replicaCount)) }}
{{- end }}
{{- end }}
