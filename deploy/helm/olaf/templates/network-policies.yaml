{{- if .Values.networkPolicy.enabled }}
{{- $settings := .Values.networkPolicy }}
{{- $jobs := include "olaf.jobs" . | fromJsonArray }}

{{- /* Who starts an exchange with whom. Policies let the answers through by themselves. */}}
{{- $flows := list (dict "from" "worker" "to" "switch" "protocol" "UDP" "port" 7420) }}
{{- range $jobs }}
  {{- $flows = append $flows (dict "from" "switch" "to" "server" "protocol" "UDP" "port" .port) }}
  {{- $flows = append $flows (dict "from" "switch" "to" "server" "port" .port) }}
  {{- $flows = append $flows (dict "from" "worker" "to" "server" "port" .port) }}
  {{- if .generators }}
    {{- $flows = append $flows (dict "from" "generator" "to" "server" "port" .port) }}
  {{- end }}
  {{- if .buffer }}
    {{- range list "worker" "generator" }}
      {{- $flows = append $flows (dict "from" . "to" "buffer" "port" 7440) }}
    {{- end }}
  {{- end }}
  {{- with $port := .redisPort }}
    {{- range list "worker" "generator" "server" }}
      {{- $flows = append $flows (dict "from" . "port" $port) }}
    {{- end }}
  {{- end }}
  {{- if .isInBucket }}
    {{- range list "server" (and .followsStore "generator") | compact }}
      {{- $flows = append $flows (dict "from" . "port" $settings.storePort) }}
    {{- end }}
  {{- end }}
{{- end }}

{{- range $role := list "server" "switch" "buffer" "worker" "generator" }}
{{- $own := dict "root" $ "role" $role }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "olaf.metadata" $own | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "olaf.selector" $own | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    {{- with $settings.scrapers }}
    - from: {{ toJson . }}
      ports: [{ protocol: TCP, port: 9464, endPort: {{ add 9464 (len $jobs) }} }]
    {{- end }}
    {{- range uniq $flows }}
    {{- if eq (.to | default "") $role }}
    - from:
        - podSelector:
            matchLabels:
              {{- include "olaf.selector" (dict "root" $ "role" .from) | nindent 14 }}
      ports: [{ protocol: {{ .protocol | default "TCP" }}, port: {{ .port }} }]
    {{- end }}
    {{- end }}
  egress:
    - ports: [{ protocol: UDP, port: 53 }, { protocol: TCP, port: 53 }]
    {{- range uniq $flows }}
    {{- if eq .from $role }}
    - ports: [{ protocol: {{ .protocol | default "TCP" }}, port: {{ .port }} }]
      {{- with .to }}
      to:
        - podSelector:
            matchLabels:
              {{- include "olaf.selector" (dict "root" $ "role" .) | nindent 14 }}
      {{- end }}
    {{- end }}
    {{- end }}
    {{- range $settings.egress }}
    - {{ toJson . }}
    {{- end }}
{{- end }}
{{- end }}
