{{- with .Values.serviceMonitor }}
{{- if .enabled -}}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "recapito.metadata" $ | nindent 2 }}
    {{- with .labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      {{- include "recapito.selectorLabels" $ | nindent 6 }}
  endpoints:
    - port: http
      path: /metrics
      interval: {{ quote .interval }}
      authorization:
        credentials:
          name: {{ required "serviceMonitor.apiKeySecret.name is empty; expected a Secret with an API key that has the metrics role" .apiKeySecret.name | quote }}
          key: {{ quote .apiKeySecret.key }}
{{- end }}
{{- end }}
