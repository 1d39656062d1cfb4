{{- if and .Values.podDisruptionBudget.enabled (gt (int .Values.replicaCount) 1) -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "recapito.metadata" . | nindent 2 }}
spec:
  maxUnavailable: {{ .Values.podDisruptionBudget.maxUnavailable }}
  unhealthyPodEvictionPolicy: AlwaysAllow {{- /* A Redis outage makes every pod unready, which must not block drains. */}}
  selector:
    matchLabels:
      {{- include "recapito.selectorLabels" . | nindent 6 }}
{{- end }}
