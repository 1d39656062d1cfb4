{{- if not (or (include "recapito.hasExternalRedis" .) .Values.persistence.existingClaim) -}}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "recapito.metadata" . | nindent 2 }}
  annotations:
    helm.sh/resource-policy: keep {{- /* It holds the events and the generated encryption key. */}}
spec:
  accessModes: [{{ .Values.persistence.accessMode }}]
  {{- with .Values.persistence.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests:
      storage: {{ .Values.persistence.size | quote }}
{{- end }}
