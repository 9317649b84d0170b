version: "2"

run:
  timeout: 30m
  allow-parallel-runners: true

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - forbidigo
    - misspell
    - nolintlint
    - unconvert
    - usestdlibvars
    - wastedassign
  exclusions:
    presets: [std-error-handling]
    rules:
      - {linters: [forbidigo], path: '^(test|examples)/|_test\.go$|/(store|kafka|archive)test/'}
      - {linters: [forbidigo], path: '^internal/kafka/cluster\.go$', text: NewClient}
  settings:
    misspell:
      ignore-rules: [replayd]
    nolintlint:
      require-explanation: true
      require-specific: true
    forbidigo:
      analyze-types: true
      forbid:
        - {pattern: '^kgo\.NewClient$', msg: "take clients from internal/kafka, which sets TLS, SASL and the isolation level"}
        - {pattern: '^time\.Sleep$', msg: "wait with retry.Sleep, which ends with the context"}
    # Imports point one way: cmd -> control -> pipeline, archive -> reader, filter, producer -> schema -> config -> event.
    depguard:
      rules:
        below-control:
          list-mode: lax
          files: ["${base-path}/internal/**", "${base-path}/reader/**", "${base-path}/filter/**", "${base-path}/producer/**", "${base-path}/config/**", "!${base-path}/internal/doctor/**", "!${base-path}/internal/console/**", "!$test"]
          deny:
            - {pkg: github.com/eventreplay/replay/control, desc: imports point one way}
            - {pkg: github.com/eventreplay/replay/internal/doctor, desc: imports point one way}
            - {pkg: github.com/eventreplay/replay/internal/console, desc: imports point one way}
        stages:
          list-mode: lax
          files: ["${base-path}/reader/**", "${base-path}/filter/**", "${base-path}/producer/**", "!$test"]
          deny:
            - {pkg: github.com/eventreplay/replay/internal/pipeline, desc: imports point one way}
            - {pkg: github.com/eventreplay/replay/internal/archive, desc: imports point one way}
            - {pkg: github.com/eventreplay/replay/internal/failurelog, desc: imports point one way}
            - {pkg: github.com/eventreplay/replay/internal/ledger, desc: imports point one way}
            - {pkg: github.com/eventreplay/replay/internal/catalog$, desc: imports point one way}
        catalog:
          list-mode: lax
          files: ["${base-path}/internal/catalog/**", "!$test"]
          deny:
            - {pkg: github.com/eventreplay/replay/internal/pipeline, desc: imports point one way}
            - {pkg: github.com/eventreplay/replay/internal/archive, desc: imports point one way}
            - {pkg: github.com/eventreplay/replay/filter, desc: imports point one way}
        sink-kinds:
          list-mode: lax
          files: ["${base-path}/control/**", "${base-path}/internal/**", "${base-path}/reader/**", "${base-path}/filter/**", "!${base-path}/control/sinks/**", "!${base-path}/control/foreground/**", "!$test"]
          deny:
            - {pkg: github.com/eventreplay/replay/producer/kafkasink, desc: use producer.Destination}
        scheduler:
          list-mode: lax
          files: ["${base-path}/control/scheduler/**", "!$test"]
          deny:
            - {pkg: github.com/twmb/franz-go, desc: the scheduler performs no I/O}
            - {pkg: github.com/eventreplay/replay/internal/kafka, desc: the scheduler performs no I/O}
            - {pkg: github.com/eventreplay/replay/internal/store$, desc: the scheduler performs no I/O}
            - {pkg: github.com/eventreplay/replay/control/executor, desc: the scheduler performs no I/O}
        schema:
          list-mode: lax
          files: ["${base-path}/internal/schema/**", "${base-path}/config/**", "!$test"]
          deny:
            - {pkg: github.com/eventreplay/replay/reader, desc: formats and settings link no client}
            - {pkg: github.com/eventreplay/replay/filter, desc: formats and settings link no client}
            - {pkg: github.com/eventreplay/replay/producer, desc: formats and settings link no client}
            - {pkg: github.com/eventreplay/replay/internal/pipeline, desc: formats and settings link no client}
            - {pkg: github.com/eventreplay/replay/internal/archive, desc: formats and settings link no client}
            - {pkg: github.com/eventreplay/replay/internal/kafka, desc: formats and settings link no client}
            - {pkg: github.com/eventreplay/replay/internal/store$, desc: formats and settings link no client}
            - {pkg: github.com/eventreplay/replay/internal/store/, desc: formats and settings link no client}
        event:
          files: ["${base-path}/event/**", "${base-path}/internal/eventjson/**", "!$test"]
          allow: [$gostd, github.com/eventreplay/replay/internal/eventjson] # consumers import it for the routing check
        replayd:
          list-mode: lax
          files: ["${base-path}/cmd/replayd/**", "${base-path}/control/**", "!$test"]
          deny:
            - {pkg: github.com/eventreplay/replay/internal/embedded/s3server, desc: only the demo needs an S3 server}
            - {pkg: github.com/eventreplay/replay/internal/console, desc: only replayctl serves the console}
        oracle:
          list-mode: lax
          files: ["${base-path}/test/oracle/**", "!$test"]
          deny: [{pkg: github.com/eventreplay/replay/, desc: the oracle shares no code with what it checks}]
