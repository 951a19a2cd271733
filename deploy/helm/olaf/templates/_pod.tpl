{{/* A Service's name starts with a letter and has no dot. The longest suffix must still fit. */}}
{{- define "olaf.name" -}}
{{- $name := .Release.Name -}}
{{- if not (regexMatch "^[a-z][a-z0-9-]{0,35}$" $name) -}}
  {{- $name = printf "olaf-%s" (sha256sum $name | trunc 12) -}}
{{- end -}}
{{- $name -}}
{{- end -}}

{{/* These take a dict of `root`, and of `role` and `job` where there is one. */}}
{{- define "olaf.fullName" -}}
{{- list (include "olaf.name" .root) (.job).name .role | compact | join "-" -}}
{{- end -}}

{{- define "olaf.selector" -}}
app.kubernetes.io/name: olaf
app.kubernetes.io/instance: {{ .root.Release.Name | quote }}
{{- with .role }}
app.kubernetes.io/component: {{ . }}
{{- end }}
{{- with .job }}
olaf/job: {{ .name }}
{{- end }}
{{- end -}}

{{- define "olaf.metadata" -}}
name: {{ .name | default (include "olaf.fullName" .) | quote }}
namespace: {{ .root.Release.Namespace | quote }}
labels:
  {{- include "olaf.selector" . | nindent 2 }}
  app.kubernetes.io/version: {{ .root.Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ .root.Release.Service }}
{{- end -}}

{{- define "olaf.claim" -}}
{{- .Values.storage.existingClaim | default (printf "%s-run" (include "olaf.name" .)) -}}
{{- end -}}

{{/* Helm reads a file's whole numbers as floats, and would write 20261229 as 2.0261229e+07. */}}
{{- define "olaf.string" -}}
{{- kindIs "float64" . | ternary (int64 .) . | toString -}}
{{- end -}}

{{/* Kubernetes expands $(NAME) in arguments and variables, which a user's text must escape. */}}
{{- define "olaf.text" -}}
{{- include "olaf.string" . | replace "$" "$$" | toJson -}}
{{- end -}}

{{/* What init containers and roles share. */}}
{{- define "olaf.environment" -}}
{{- $values := .root.Values -}}
image: {{ printf "%s:%s" $values.image.repository (include "olaf.string" $values.image.tag | default .root.Chart.AppVersion) | toJson }}
imagePullPolicy: {{ $values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
resources: {{ (get $values .role).resources | toJson }}
securityContext: {{ $values.securityContext | toJson }}
{{- with $values.secrets.environment }}
envFrom:
  - secretRef: { name: {{ toJson . }} }
{{- end }}
env:
  {{- $env := dict "HOME" "/olaf/scratch" "TMPDIR" "/olaf/scratch" "OMP_NUM_THREADS" "1" }}
  {{- if $values.secrets.tls }}
    {{- $env = merge $env (dict "OLAF_TLS_CA" "/olaf/tls/ca.crt" "OLAF_TLS_CERT" "/olaf/tls/tls.crt" "OLAF_TLS_KEY" "/olaf/tls/tls.key") }}
  {{- end }}
  {{- range $name, $value := mergeOverwrite $env $values.env }}
  - { name: {{ toJson $name }}, value: {{ include "olaf.text" $value }} }
  {{- end }}
  {{- if eq .role "worker" }}
  - name: INDEX
    valueFrom:
      fieldRef:
        fieldPath: metadata.annotations['batch.kubernetes.io/job-completion-index']
  {{- end }}
volumeMounts:
  - { name: data, mountPath: /olaf/data }
  - { name: scratch, mountPath: /olaf/scratch }
  - { name: experiment, mountPath: /olaf/experiment, readOnly: true }
  {{- if $values.secrets.tls }}
  - { name: tls, mountPath: /olaf/tls, readOnly: true }
  {{- end }}
  {{- range $values.volumeMounts }}
  - {{ toJson . }}
  {{- end }}
{{- end -}}

{{/* A role's container: `command` names it, and `slot` tells it from the others of its pod. */}}
{{- define "olaf.container" -}}
{{- $port := add 9464 (.slot | default 0) -}}
- name: {{ list (and .slot (.job).name) .command | compact | join "-" }}
  command: [olaf, role, {{ .command }}]
  args:
    - /olaf/data/run/plan.json
    - --metrics=0.0.0.0:{{ $port }}
    {{- with .job }}
    - {{ include "olaf.text" (printf "--job=%s" .label) }}
    {{- end }}
    {{- with .option }}
    - {{ . }}
    {{- end }}
  ports:
    - { name: metrics-{{ .slot | default 0 }}, containerPort: {{ $port }} }
  startupProbe:
    httpGet: { path: /healthz, port: {{ $port }} }
    periodSeconds: 2
    timeoutSeconds: 10
    failureThreshold: 150
  livenessProbe:
    {{- if has .role (list "worker" "generator") }}
    # It ends by itself after `hang_timeout`, with a traceback. /healthz fails at half of that.
    tcpSocket: { port: {{ $port }} }
    {{- else }}
    httpGet: { path: /healthz, port: {{ $port }} }
    {{- end }}
    periodSeconds: 20
    timeoutSeconds: 10
    failureThreshold: 3
  readinessProbe:
    httpGet: { path: /readyz, port: {{ $port }} }
    periodSeconds: 10
    timeoutSeconds: 10
  {{- include "olaf.environment" . | nindent 2 }}
{{- end -}}

{{/* A pod's template, up to its containers. A changed experiment changes the run's id, and so it. */}}
{{- define "olaf.pod" -}}
{{- $values := .root.Values -}}
{{- $own := get $values .role -}}
{{- $read := list -}}
{{- range include "olaf.jobs" .root | fromJsonArray -}}
  {{- $read = append $read (pick . "label" "workers" "generators" "buffer") -}}
{{- end -}}
metadata:
  labels:
    {{- include "olaf.selector" . | nindent 4 }}
spec:
  restartPolicy: {{ eq .role "worker" | ternary "Never" "Always" }}
  terminationGracePeriodSeconds: {{ int $own.graceSeconds }}
  # No role is process 1, which would ignore SIGTERM while it starts, and reap no env's children.
  shareProcessNamespace: true
  automountServiceAccountToken: false
  enableServiceLinks: false
  securityContext: {{ $values.podSecurityContext | toJson }}
  imagePullSecrets: {{ $values.image.pullSecrets | toJson }}
  nodeSelector: {{ $own.nodeSelector | toJson }}
  tolerations: {{ $own.tolerations | toJson }}
  affinity: {{ $own.affinity | toJson }}
  volumes:
    - name: data
      {{- if eq .role "server" }}
      persistentVolumeClaim: { claimName: {{ include "olaf.claim" .root | toJson }} }
      {{- else }}
      emptyDir: {}
      {{- end }}
    - { name: scratch, emptyDir: {} }
    - name: experiment
      configMap: { name: {{ include "olaf.name" .root }}-experiment }
    {{- with $values.secrets.tls }}
    - name: tls
      secret: { secretName: {{ toJson . }}, defaultMode: 288 } # 0440
    {{- end }}
    {{- range $values.volumes }}
    - {{ toJson . }}
    {{- end }}
  initContainers:
    - name: plan
      command: [python, -m, olaf.launch.kubernetes]
      args:
        - --experiment=/olaf/experiment/experiment.toml
        - --out=/olaf/data/run
        - --release={{ include "olaf.name" .root }}
        - --pod={{ .role }}
        - --run-id={{ list .root.Release.Namespace .root.Release.Name $values.experiment | toJson | sha256sum | trunc 16 }}
        - {{ include "olaf.text" (printf "--jobs=%s" (toJson $read)) }}
      {{- include "olaf.environment" . | nindent 6 }}
  containers:
{{- end -}}

{{/* A Service, up to its ports. Roles need each other to get ready, so it leads to any pod. */}}
{{- define "olaf.service" -}}
apiVersion: v1
kind: Service
metadata:
  {{- include "olaf.metadata" . | nindent 2 }}
spec:
  ipFamilies: [IPv4]
  publishNotReadyAddresses: true
  selector:
    {{- include "olaf.selector" . | nindent 4 }}
  ports:
{{- end -}}
