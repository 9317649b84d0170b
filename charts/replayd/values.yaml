# One replica is the leader and the others are standbys. All of them share a run with `order: none`.
replicaCount: 2

image:
  # Required, with a tag or a digest. No image is published: build the Dockerfile and push it.
  repository: ""
  tag: ""
  # Overrides the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []
fullnameOverride: ""

# The settings file, as in docs/settings.md. It goes into a ConfigMap, so it takes no password.
# The chart sets http.listen, scratchDir, scratchLimit, secrets, and the paths of the Secrets below.
settings:
  kafka:
    # Required.
    brokers: []
  log:
    format: json
  # The maximum number of slices in a shared run, and so of replicas that work on it.
  # slices: 12
  # The destinations that a run may route to. Without the list, a misspelled name routes to nobody.
  # integrations: [{name: Amplitude, id: amplitude-eu}]
  # With a url, the replicas archive the ingest topic. They need write and delete permissions there.
  # archive: {url: "s3://shop-archive/events", retention: 30d, flushEvents: 100000, flushInterval: 5m}

# Existing Secrets. They are mounted as files, so they can rotate without a restart.
kafka:
  ca: {existingSecret: "", key: ca.crt}
  clientCert: {existingSecret: "", certKey: tls.crt, keyKey: tls.key}
  # Needs settings.kafka.sasl.mechanism and, for most mechanisms, username.
  password: {existingSecret: "", key: password}

storage:
  # An existing Secret whose keys become variables, such as AWS_ACCESS_KEY_ID.
  existingSecret: ""
  # Existing Secrets that a spec or an HTTP sink may name as its secretRef.
  secretRefs: []

# An existing Secret with the output of `replayd identity`. `replayctl create secret` needs it.
identity: {existingSecret: "", key: identity}

serviceAccount:
  create: true
  name: ""
  # For workload identity, such as eks.amazonaws.com/role-arn.
  annotations: {}

# Where `order: received` and `dedupe` sort.
scratch:
  # The scratchLimit setting, and the pod's ephemeral-storage request or the size of its claim.
  size: 10Gi
  # With a class, each pod gets a volume of its own that is deleted with it.
  storageClassName: ""

# Serves /metrics, /healthz and /readyz.
port: 9464

# A starting point: watch the service dashboard and adjust.
resources:
  requests: {cpu: 500m, memory: 512Mi}
  limits: {memory: 2Gi}

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}

livenessProbe:
  httpGet: {path: /healthz, port: http}
  timeoutSeconds: 5
  failureThreshold: 6
readinessProbe:
  httpGet: {path: /readyz, port: http}
  periodSeconds: 5
  timeoutSeconds: 3

# Keep it well above settings.kafka.sessionTimeout, which bounds the last transaction.
terminationGracePeriodSeconds: 60

podLabels: {}
podAnnotations: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
# If empty, replicas prefer different nodes.
affinity: {}
topologySpreadConstraints: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []

podDisruptionBudget:
  enabled: false
  maxUnavailable: 1

networkPolicy:
  enabled: false
  # The peers that may reach the port. If empty, the pods of the release's namespace.
  from: []
  # Egress rules, to which the chart adds DNS. If empty, egress is not restricted.
  egress: []

serviceMonitor:
  enabled: false
  labels: {}
  interval: 15s

prometheusRule:
  enabled: false
  labels: {}
  # Added to each alert.
  alertLabels: {}
  # Where your copy of docs/runbook.md is served. Each alert appends its section.
  runbookUrl: docs/runbook.md
  stalledSeconds: 600
  rejectShare: 0.05
  # These apply with settings.archive.url. Keep the first well above settings.archive.flushInterval.
  archiveBehindSeconds: 1800
  failuresPerSecond: 1
  failuresPendingFor: 6h

# ConfigMaps for Grafana's dashboard sidecar.
dashboards:
  enabled: false
  # If empty, the release's.
  namespace: ""
  label: grafana_dashboard
  labelValue: "1"
  annotations: {}

# `replayctl ui --read-only` behind a ClusterIP Service. It has no login, so put your own proxy in front.
# It uses the settings above and kafka.ca, and none of the service's credentials.
console:
  enabled: false
  # The names under which your proxy serves it.
  hosts: []
  # With networkPolicy.enabled, the peers that may reach it. If empty, the pods of the release's namespace.
  from: []
  kafka:
    # Replaces settings.kafka.sasl.username.
    username: ""
    password: {existingSecret: "", key: password}
    clientCert: {existingSecret: "", certKey: tls.crt, keyKey: tls.key}
  # Either of these gives it list and read permission on the archive.
  storage: {existingSecret: ""}
  serviceAccount: {annotations: {}}
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 512Mi}
  extraEnv: []
  extraVolumes: []
  extraVolumeMounts: []
