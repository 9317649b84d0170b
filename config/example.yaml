# Dry run:   replayctl create replay -f FILE --dry-run --wait
# Replay:    replayctl create replay -f FILE --wait
id: checkout-outage                  # run id prefix; letters, digits, _ and -
sourceConfig:
  source:
    s3:                              # or gcs, azure, dir, kafka, archive
      region: us-east-1
      bucket: shop-events
      # endpoint: http://minio:9000  # an S3-compatible store
      # credentials:                 # without these, the AWS default chain
      #   accessKey: $$secret.AWS_ACCESS_KEY$$
      #   secretKey: $$secret.AWS_SECRET_KEY$$
    # secretRef: replay-source       # the secret that holds them
  globPattern: events/**.json.gz     # ** matches across slashes; {a,b} is a or b
  scopes:                            # each is optional; empty means all
    writeKeys: [web_prod]
    events: [order_completed, page]  # "Order Completed" means the same
    integrations: [amplitude]        # routes by name; never filters
    # integrationIds: [0b5c1a52-7e0e-4d6b-9a39-5d1f6c0e8a11]
    timeRange:                       # inclusive: a time, a date, or -45m, -2d
      start: 2026-07-03T00:00:00Z
      end: 2026-07-05T23:59:59Z
    # excludeEvents: [identify]
    # userIds: [user-42]              # also matches anonymous ids
    # messageIds: [ajs-7f3c]
    # where: event.properties.total > 100
    # failed:                        # failed deliveries, routed to that integration only
    #   integrationId: 0b5c1a52-7e0e-4d6b-9a39-5d1f6c0e8a11
    #   start: -6h
  # envelope: {path: data, encoding: base64}  # the member or column that holds the event
  # mapping: {messageId: id, time: ts, userId: [user.id, uid]}  # for a custom shape; also name, writeKey, anonymousId
  # defaultWriteKey: web_prod        # for events without a write key
  # writeKeyByPath: {2fK9sourceId: web_prod}
# transform:                         # applied in order; values are CEL
#   - set: {properties.currency: "'USD'"}
#   - unset: [context.ip]
# sink: ingest                       # a name from the settings
# order: received                    # received, archive or none
# dedupe: true                       # drop duplicate message ids
rate: 10000                          # events per second, or unlimited
# timeout: 2h                        # above either limit, the run fails
# maxRejects: 1000                   #   and can be resumed
# limit: 100                         # stop after this many are delivered
