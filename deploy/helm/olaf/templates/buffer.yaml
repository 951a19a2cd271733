{{- range include "olaf.jobs" . | fromJsonArray }}
{{- if .buffer }}
{{- $own := dict "root" $ "role" "buffer" "job" . }}
---
{{ include "olaf.service" $own }}
    - { name: grpc, port: 7440, protocol: TCP }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "olaf.metadata" $own | nindent 2 }}
spec:
  replicas: 1
  strategy: { type: Recreate }
  selector:
    matchLabels:
      {{- include "olaf.selector" $own | nindent 6 }}
  template:
    {{- include "olaf.pod" $own | nindent 4 }}
        {{- include "olaf.container" (merge (dict "command" "buffer") $own) | nindent 8 }}
{{- end }}
{{- end }}
