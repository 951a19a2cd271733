{{- range include "olaf.jobs" . | fromJsonArray }}
{{- if .mostGenerators }}
{{- $own := dict "root" $ "role" "generator" "job" . }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  {{- include "olaf.metadata" $own | nindent 2 }}
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: {{ include "olaf.fullName" $own }} }
  minReplicas: {{ .leastGenerators }}
  maxReplicas: {{ .mostGenerators }}
  behavior:
    scaleUp:
      policies: [{ type: Percent, value: 100, periodSeconds: 120 }]
  metrics:
    {{- if eq $.Values.autoscaler.metric "cpu" }}
    # Generators pause when the buffer is full, so they are busy only while workers want more.
    - type: Resource
      resource:
        name: cpu
        target: { type: Utilization, averageUtilization: {{ int $.Values.autoscaler.cpuPercent }} }
    {{- else }}
    # The factor by which their number should change, from deploy/monitoring/rules.yml.
    - type: External
      external:
        metric:
          name: olaf_generator_demand
          selector:
            matchLabels: { run: {{ toJson $.Release.Name }}, olaf_job: {{ toJson .label }} }
        target: { type: Value, value: "1" }
    {{- end }}
{{- end }}
{{- end }}
