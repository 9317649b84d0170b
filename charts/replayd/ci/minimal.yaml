image: {repository: replayd, tag: test}
settings:
  kafka: {brokers: ["kafka:9092"]}
  ingest: {topic: events.ingest}
