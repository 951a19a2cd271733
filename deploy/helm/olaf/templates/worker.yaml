{{- define "olaf.workers" -}}
completionMode: Indexed
completions: {{ .job.workers }}
parallelism: {{ .job.workers }}
backoffLimitPerIndex: {{ int .root.Values.worker.retries }}
template:
  {{- include "olaf.pod" . | nindent 2 }}
      {{- include "olaf.container" (merge (dict "command" "worker" "option" "--index=$(INDEX)") .) | nindent 6 }}
{{- end -}}

{{- range include "olaf.jobs" . | fromJsonArray }}
{{- $own := dict "root" $ "role" "worker" "job" . }}
{{- $spec := include "olaf.workers" $own }}
---
{{- with include "olaf.gpuWarning" $own }}
# {{ . }}
{{- end }}
# Workers end with their job, and free their nodes. A Job cannot be changed, so an upgrade
# replaces it with one of another name.
apiVersion: batch/v1
kind: Job
metadata:
  {{- $name := printf "%s-%s" (include "olaf.fullName" $own) (sha256sum $spec | trunc 6) }}
  {{- include "olaf.metadata" (merge (dict "name" $name) $own) | nindent 2 }}
spec:
  {{- $spec | nindent 2 }}
{{- end }}
