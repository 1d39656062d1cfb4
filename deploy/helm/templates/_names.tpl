{{- define "recapito.fullName" -}}
{{ ternary .Release.Name (print .Release.Name "-recapito") (contains "recapito" .Release.Name) | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "recapito.selectorLabels" -}}
app.kubernetes.io/name: recapito
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* Ends with the labels, so that a template can add its own. */}}
{{- define "recapito.metadata" -}}
name: {{ include "recapito.fullName" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "recapito.selectorLabels" . | nindent 2 }}
  app.kubernetes.io/managed-by: {{ .Release.Service }}
  helm.sh/chart: {{ print .Chart.Name "-" .Chart.Version | replace "+" "_" }}
{{- end }}

{{- define "recapito.image" -}}
{{- with .Values.image -}}
{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}
{{- end }}
{{- end }}
