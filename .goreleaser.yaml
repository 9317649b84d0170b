version: 2
project_name: replay

builds:
  - &program
    id: replayd
    main: ./cmd/replayd
    binary: replayd
    env: [CGO_ENABLED=0]
    goos: [linux, darwin]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags: ["-s -w -X github.com/eventreplay/replay/internal/program.version=v{{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"
  - <<: *program
    id: replayctl
    main: ./cmd/replayctl
    binary: replayctl

archives:
  - formats: [tar.gz]
    name_template: "{{ .ProjectName }}_{{ .Version }}_{{ .Os }}_{{ .Arch }}"
    wrap_in_directory: true
    files: [LICENSE, README.md, CHANGELOG.md, docs, charts/replayd, config/example.yaml, config/spec.schema.json]

checksum:
  name_template: checksums.txt

# CHANGELOG.md is written for users; a list of commits is not.
changelog:
  disable: true

release:
  github: {owner: eventreplay, name: replay}
  draft: true
  prerelease: auto
