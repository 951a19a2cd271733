apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "olaf.metadata" (dict "root" . "role" "experiment") | nindent 2 }}
data:
  experiment.toml: {{ .Values.experiment | trimPrefix "\ufeff" | toJson }}
