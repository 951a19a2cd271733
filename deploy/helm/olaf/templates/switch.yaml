{{- $own := dict "root" . "role" "switch" }}
{{- include "olaf.service" $own }}
    - { name: access, port: 7420, protocol: UDP }
---
# The controller shares the pod, so P4Runtime stays on loopback.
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
        {{- include "olaf.container" (merge (dict "command" "switch") $own) | nindent 8 }}
        {{- include "olaf.container" (merge (dict "command" "controller" "slot" 1) $own) | nindent 8 }}
