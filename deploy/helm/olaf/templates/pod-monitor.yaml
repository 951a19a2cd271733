{{- if .Values.podMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- include "olaf.metadata" (dict "root" .) | nindent 2 }}
    {{- range $name, $value := .Values.podMonitor.labels }}
    {{ toJson $name }}: {{ toJson $value }}
    {{- end }}
spec:
  selector:
    matchLabels:
      {{- include "olaf.selector" (dict "root" .) | nindent 6 }}
  podMetricsEndpoints:
    {{- range include "olaf.jobs" . | fromJsonArray | len | add1 | int | until }}
    - port: metrics-{{ . }}
      relabelings:
        - { targetLabel: run, replacement: {{ toJson $.Release.Name }} }
    {{- end }}
{{- end }}
