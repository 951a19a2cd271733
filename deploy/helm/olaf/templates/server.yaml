{{- $own := dict "root" . "role" "server" }}
{{- $jobs := include "olaf.jobs" . | fromJsonArray }}
{{- include "olaf.service" $own }}
    {{- range $jobs }}
    - { name: {{ .name }}-udp, port: {{ .port }}, protocol: UDP }
    - { name: {{ .name }}-grpc, port: {{ .port }}, protocol: TCP }
    {{- end }}
---
# A StatefulSet never runs two pods at once, which would both write the checkpoints.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "olaf.metadata" $own | nindent 2 }}
spec:
  replicas: 1
  podManagementPolicy: Parallel
  serviceName: {{ include "olaf.fullName" $own }}
  selector:
    matchLabels:
      {{- include "olaf.selector" $own | nindent 6 }}
  template:
    {{- include "olaf.pod" $own | nindent 4 }}
        {{- include "olaf.container" (merge (dict "command" "judge" "option" "--stay") $own) | nindent 8 }}
        {{- range $index, $job := $jobs }}
        {{- include "olaf.container" (merge (dict "command" "server" "job" $job "slot" (add1 $index)) $own) | nindent 8 }}
        {{- end }}
