{{- if not .Values.storage.existingClaim }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "olaf.metadata" (dict "root" . "role" "run") | nindent 2 }}
  {{- if .Values.storage.keep }}
  annotations:
    helm.sh/resource-policy: keep
  {{- end }}
spec:
  accessModes: [ReadWriteOnce]
  {{- with .Values.storage.className }}
  storageClassName: {{ toJson . }}
  {{- end }}
  resources:
    requests: { storage: {{ toJson .Values.storage.size }} }
{{- end }}
