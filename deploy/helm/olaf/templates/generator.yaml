{{- range include "olaf.jobs" . | fromJsonArray }}
{{- if .generators }}
{{- $own := dict "root" $ "role" "generator" "job" . }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "olaf.metadata" $own | nindent 2 }}
spec:
  {{- if not .mostGenerators }}
  replicas: {{ .generators }}
  {{- end }}
  # The old ones are of no use to a new run, and a rolling update would wait for spare room.
  strategy: { type: Recreate }
  selector:
    matchLabels:
      {{- include "olaf.selector" $own | nindent 6 }}
  template:
    {{- include "olaf.pod" $own | nindent 4 }}
        {{- include "olaf.container" (merge (dict "command" "generator" "option" "--stay") $own) | nindent 8 }}
{{- end }}
{{- end }}
