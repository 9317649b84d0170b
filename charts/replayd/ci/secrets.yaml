image: {repository: replayd, tag: test}
settings:
  kafka:
    brokers: ["kafka:9093"]
    sasl: {mechanism: SCRAM-SHA-512, username: replay}
  ingest:
    topic: events.ingest
    protect: {group: live, maxLag: 5000000}
  maxEventBytes: 1000000
kafka:
  ca: {existingSecret: cluster-ca}
  clientCert: {existingSecret: user, certKey: user.crt, keyKey: user.key}
  password: {existingSecret: user}
storage: {existingSecret: storage, secretRefs: [replay-source]}
identity: {existingSecret: replay-identity}
serviceAccount: {create: false}
networkPolicy: {enabled: true}
console:
  enabled: true
  hosts: [replay.example.com]
  from: [{podSelector: {matchLabels: {app: oauth2-proxy}}}]
  kafka:
    username: viewer
    password: {existingSecret: viewer}
    clientCert: {existingSecret: viewer, certKey: user.crt, keyKey: user.key}
