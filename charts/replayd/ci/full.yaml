replicaCount: 4
port: 8080
image:
  repository: replayd
  digest: sha256:0000000000000000000000000000000000000000000000000000000000000000
settings:
  kafka: {brokers: ["kafka:9092"], compression: zstd}
  ingest: {topic: events.ingest, rate: unlimited, maxRate: 2000000}
  sinks:
    pq: {format: parquet, dir: /data/replays, where: "event.type == 'track'"}
  slices: 24
  archive: {url: /data/archive, retention: 30d, flushEvents: 1000000, flushInterval: 1m}
serviceAccount:
  annotations: {eks.amazonaws.com/role-arn: "arn:aws:iam::111122223333:role/replay"}
scratch: {size: 100Gi, storageClassName: fast}
podLabels: {team: data}
nodeSelector: {pool: batch}
tolerations: [{key: batch, operator: Exists}]
extraEnv: [{name: AWS_REGION, value: eu-west-1}]
extraVolumes: [{name: out, persistentVolumeClaim: {claimName: out}}]
extraVolumeMounts: [{name: out, mountPath: /data}]
podDisruptionBudget: {enabled: true}
networkPolicy:
  enabled: true
  from: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}}]
  egress: [{ports: [{port: 9092}, {port: 443}]}]
serviceMonitor: {enabled: true, labels: {release: prometheus}}
prometheusRule: {enabled: true, labels: {release: prometheus}}
dashboards: {enabled: true, namespace: monitoring}
