# The text of an experiment file: --set-file experiment=examples/cartpole.toml
# It decides the jobs, the number of workers and generators, and the buffer.
experiment: |
  [[jobs]]
  env = "CartPole-v1"

# Built from deploy/Dockerfile, with your own env's code added.
image:
  repository: olaf-rl
  tag: "" # By default the chart's appVersion.
  pullPolicy: IfNotPresent
  pullSecrets: []

secrets:
  # A Secret with ca.crt, tls.crt and tls.key, whose certificate names `olaf`.
  tls: ""
  # A Secret whose keys become variables: OLAF_SECRET, PULSE_SECRET, OLAF_REDIS_..., AWS_...
  environment: ""

# Further variables, volumes and mounts for every container.
env: {}
volumes: []
volumeMounts: []

# The run's folder: checkpoints, metrics and the summary.
storage:
  size: 10Gi
  className: "" # By default the cluster's.
  keep: true # Outlives `helm uninstall`.
  existingClaim: ""

# The servers and the judge. `resources` are those of each container.
server:
  resources:
    requests: { cpu: "1", memory: 512Mi }
    limits: { memory: 4Gi }
  graceSeconds: 60 # It saves a checkpoint.
  nodeSelector: {}
  tolerations: []
  affinity: {}

# The switch and its controller. Put it on the workers' side of the slow link.
switch:
  resources:
    requests: { cpu: 500m, memory: 512Mi }
    limits: { memory: 2Gi }
  graceSeconds: 15
  nodeSelector: {}
  tolerations: []
  affinity: {}

# Only for jobs with generators and no `buffer.url`. Leave room for `buffer.max_megabytes`.
buffer:
  resources:
    requests: { cpu: 250m, memory: 512Mi }
    limits: { memory: 2Gi }
  graceSeconds: 15
  nodeSelector: {}
  tolerations: []
  affinity: {}

worker:
  resources:
    requests: { cpu: "1", memory: 512Mi }
    limits: { memory: 4Gi }
  graceSeconds: 30
  retries: 100 # How often each is replaced, after an eviction or a failure.
  nodeSelector: {}
  tolerations:
    - { key: olaf/trainer, operator: Exists, effect: NoSchedule }
    - { key: nvidia.com/gpu, operator: Exists, effect: NoSchedule }
  affinity: {}

generator:
  resources:
    requests: { cpu: "1", memory: 512Mi }
    limits: { memory: 2Gi }
  graceSeconds: 15
  nodeSelector: {}
  tolerations:
    - { key: olaf/spot, operator: Exists, effect: NoSchedule }
    - { key: cloud.google.com/gke-spot, operator: Exists, effect: NoSchedule }
    - { key: kubernetes.azure.com/scalesetpriority, value: spot, effect: NoSchedule }
  affinity: {}

# For jobs with `scaling.max_generators`.
autoscaler:
  # `cpu` needs only the metrics server. `demand` needs Prometheus and an adapter.
  metric: cpu
  cpuPercent: 75

networkPolicy:
  enabled: true
  # Who may read /metrics.
  scrapers:
    - namespaceSelector:
        matchLabels: { kubernetes.io/metadata.name: monitoring }
  storePort: 443 # Of the S3 endpoint.
  # Further egress rules for every pod, such as for an env that calls a simulator.
  egress: []

# For the Prometheus operator.
podMonitor:
  enabled: false
  labels: {}

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 1000
  runAsGroup: 1000
  fsGroup: 1000
  seccompProfile: { type: RuntimeDefault }

securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: { drop: [ALL] }
