// Package specflags builds a spec from command-line flags, which the fields of the console's form are too.
package specflags

import (
	"cmp"
	"io"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/control/admission"
)

// Flags are the flags that `create replay` and `run` share.
type Flags struct {
	// File is the value of --file, and RunID that of --replay-id.
	File, RunID string

	rate, failedAt             string
	limit                      int64
	mappedPaths                []string
	envelope                   config.Envelope
	verifyGroup, verifyTimeout string
	payload                    string
	// given holds the values that flags set directly.
	given config.Spec
}

// Register defines the flags in flags.
func (f *Flags) Register(flags *pflag.FlagSet) {
	spec := &f.given
	scopes := &spec.SourceConfig.Scopes
	flags.StringVarP(&f.File, "file", "f", "", "the spec `FILE`, in YAML or JSON, or - for stdin; flags override it")
	flags.StringArrayVar(&scopes.WriteKeys, "write-key", nil, "keep events with this write `KEY` (repeatable)")
	flags.StringArrayVar(&scopes.Events, "event", nil, "keep events with this `NAME` (repeatable)")
	flags.StringArrayVar(&scopes.ExcludeEvents, "exclude-event", nil, "exclude events with this `NAME` (repeatable)")
	flags.StringArrayVar(&scopes.UserIDs, "user-id", nil, "keep events with this user or anonymous `ID` (repeatable)")
	flags.StringArrayVar(&scopes.MessageIDs, "message-id", nil, "keep events with this message `ID` (repeatable)")
	flags.StringArrayVar(&scopes.Integrations, "integration", nil, "route to the integration with this `NAME` (repeatable)")
	flags.StringArrayVar(&scopes.IntegrationIDs, "integration-id", nil, "route to the integration with this `ID` (repeatable)")
	flags.StringVar(&scopes.TimeRange.Start, "from", "", "the first `BOUND`: a time, a date, a duration such as -2h, or Kafka offsets")
	flags.StringVar(&scopes.TimeRange.End, "to", "", "the last `BOUND`, inclusive")
	flags.StringVar(&scopes.Where, "where", "", "keep events for which this CEL `EXPRESSION` is true")
	flags.StringVar(&f.failedAt, "failed-at", "", "keep events that failed at the integration with this `ID`, and route only to it")
	flags.StringArrayVar(&f.mappedPaths, "map", nil, "locate messageId, time, name, writeKey, userId or anonymousId: `FIELD=PATH` (repeatable)")
	flags.StringVar(&spec.SourceConfig.DefaultWriteKey, "default-write-key", "", "the write `KEY` of events that carry none")
	flags.StringVar(&f.envelope.Path, "envelope", "", "the dotted `PATH` of the member or column that holds the event")
	flags.StringVar((*string)(&f.envelope.Encoding), "envelope-encoding", "", "the `ENCODING` of the event at --envelope: json (default) or base64")
	flags.StringVar(&f.payload, "payload", "", "the `PAYLOAD` of a topic or archive: json, or raw for unparsed values (default: the topic's in the settings)")
	flags.StringVar(&f.rate, "rate", "", "`N` events per second, or unlimited (default: the sink's)")
	flags.StringVar((*string)(&spec.Order), "order", "", "the `ORDER` within a partition: received, archive or none")
	flags.BoolVar(&spec.Dedupe, "dedupe", false, "drop events with a duplicate message id")
	flags.Int64Var(&f.limit, "limit", 0, "stop after `N` delivered events")
	flags.StringVar(&spec.Sink, "sink", "", "the `NAME` of a sink in the settings (default: ingest, or for archive://TOPIC the sink with that topic)")
	flags.StringVar(&f.verifyGroup, "verify-group", "", "after the last commit, wait until this consumer `GROUP` has consumed the run, and count new failures")
	flags.StringVar(&f.verifyTimeout, "verify-timeout", "", "the `DURATION` after which that wait makes the run partial (default 15m)")
	flags.BoolVar(&spec.DryRun, "dry-run", false, "count what would happen, and send nothing")
	flags.StringVar(&f.RunID, "replay-id", "", "the run's `ID`; a known one starts nothing new")
	flags.BoolVar(&spec.Force, "force", false, "start the run even if it duplicates an unfinished or recent run; with --failed-at, send settled failures too")
}

// RegisterServiceFlags defines the flags that only a run of the service has.
func (f *Flags) RegisterServiceFlags(flags *pflag.FlagSet) {
	flags.BoolVar(&f.given.Urgent, "urgent", false, "start at once, beside running and paused runs, within the sink's maxRate")
}

// IsForced returns the value of --force.
func (f *Flags) IsForced() bool { return f.given.Force }

// FileOpener opens the file at path, which flag names, and returns its name for messages.
type FileOpener func(flag, path string) (name string, r io.ReadCloser, err error)

// Build returns the validated spec and its run id. args holds SOURCE, if that is given.
func (f *Flags) Build(flags *pflag.FlagSet, args []string, openFile FileOpener) (spec *config.Spec, runID string, err error) {
	spec, document, err := f.readFile(openFile)
	if err != nil {
		return nil, "", err
	}
	if err := f.setSource(spec, args); err != nil {
		return nil, "", err
	}
	if err := makePathsAbsolute(&spec.SourceConfig); err != nil {
		return nil, "", err
	}
	if err := f.override(flags, spec); err != nil {
		return nil, "", err
	}
	now := time.Now()
	if err := admission.ValidateSpec(spec, now); err != nil {
		return nil, "", document.AddLocation(err)
	}
	runID = cmp.Or(f.RunID, spec.DefaultRunID(now))
	return spec, runID, config.CheckRunID("--replay-id", runID)
}

// readFile returns an empty spec and a nil document without --file.
func (f *Flags) readFile(openFile FileOpener) (*config.Spec, *config.Document, error) {
	if f.File == "" {
		return new(config.Spec), nil, nil
	}
	name, file, err := openFile("--file", f.File)
	if err != nil {
		return nil, nil, err
	}
	defer file.Close()
	return config.ReadSpec(name, file)
}

func (f *Flags) setSource(spec *config.Spec, args []string) error {
	switch {
	case len(args) == 0 && f.File != "":
		return nil
	case len(args) == 0 || args[0] == "":
		return config.Invalid("SOURCE", "is required, unless -f names a spec file; to continue a run, give --replay-id and no flag that changes its spec")
	}
	return spec.SourceConfig.SetSource(args[0])
}

func makePathsAbsolute(source *config.SourceConfig) (err error) {
	if dir := source.Source.Dir; dir != nil && dir.Path != "" {
		dir.Path, err = filepath.Abs(dir.Path)
		if err != nil {
			return err
		}
	}
	if failed := source.Scopes.Failed; failed != nil && failed.File != "" && !strings.Contains(failed.File, "://") {
		failed.File, err = filepath.Abs(failed.File)
	}
	return err
}

// override sets the keys of spec whose flags are on the command line.
func (f *Flags) override(flags *pflag.FlagSet, spec *config.Spec) (err error) {
	scopes := &spec.SourceConfig.Scopes
	given := f.given.SourceConfig.Scopes
	mapping, err := config.ParseMapping("--map", f.mappedPaths)
	if err != nil {
		return err
	}
	spec.SourceConfig.Mapping = mapping.WithDefaults(spec.SourceConfig.Mapping)
	if flags.Changed("failed-at") {
		scopes.Failed = cmp.Or(scopes.Failed, &config.Failed{})
		scopes.Failed.IntegrationID = f.failedAt
	}
	if flags.Changed("envelope") || flags.Changed("envelope-encoding") {
		spec.SourceConfig.Envelope = cmp.Or(spec.SourceConfig.Envelope, &config.Envelope{})
	}
	if flags.Changed("payload") && !spec.SourceConfig.Source.SetPayload(config.Payload(f.payload)) {
		return config.Invalid("--payload", "applies to the sources kafka://TOPIC, archive and archive://TOPIC")
	}
	if err := f.overrideVerify(spec); err != nil {
		return err
	}
	start, end := &scopes.TimeRange.Start, &scopes.TimeRange.End
	if failed := scopes.Failed; failed != nil && failed.IntegrationID != "" {
		start, end = &failed.Start, &failed.End
	}
	for name, apply := range map[string]func(){
		"write-key":         func() { scopes.WriteKeys = given.WriteKeys },
		"event":             func() { scopes.Events = given.Events },
		"exclude-event":     func() { scopes.ExcludeEvents = given.ExcludeEvents },
		"user-id":           func() { scopes.UserIDs = given.UserIDs },
		"message-id":        func() { scopes.MessageIDs = given.MessageIDs },
		"integration":       func() { scopes.Integrations = given.Integrations },
		"integration-id":    func() { scopes.IntegrationIDs = given.IntegrationIDs },
		"from":              func() { *start = given.TimeRange.Start },
		"to":                func() { *end = given.TimeRange.End },
		"where":             func() { scopes.Where = given.Where },
		"default-write-key": func() { spec.SourceConfig.DefaultWriteKey = f.given.SourceConfig.DefaultWriteKey },
		"envelope":          func() { spec.SourceConfig.Envelope.Path = f.envelope.Path },
		"envelope-encoding": func() { spec.SourceConfig.Envelope.Encoding = f.envelope.Encoding },
		"rate":              func() { spec.Rate, err = ParseRate("--rate", f.rate) },
		"order":             func() { spec.Order = f.given.Order },
		"dedupe":            func() { spec.Dedupe = f.given.Dedupe },
		"limit":             func() { spec.Limit = &f.limit },
		"sink":              func() { spec.Sink = f.given.Sink },
		"dry-run":           func() { spec.DryRun = f.given.DryRun },
		"force":             func() { spec.Force = f.given.Force },
		"urgent":            func() { spec.Urgent = f.given.Urgent },
	} {
		if flags.Changed(name) {
			apply()
		}
	}
	return err
}

func (f *Flags) overrideVerify(spec *config.Spec) error {
	if f.verifyGroup == "" && f.verifyTimeout == "" {
		return nil
	}
	spec.Verify = cmp.Or(spec.Verify, &config.Verify{})
	spec.Verify.Group = cmp.Or(f.verifyGroup, spec.Verify.Group)
	if f.verifyTimeout == "" {
		return nil
	}
	if err := spec.Verify.Timeout.UnmarshalText([]byte(f.verifyTimeout)); err != nil {
		return config.Invalid("--verify-timeout", "%v", err)
	}
	return nil
}

// ParseRate parses value, which is given under key.
func ParseRate(key, value string) (rate config.Rate, err error) {
	if err := rate.UnmarshalText([]byte(value)); err != nil {
		return 0, config.Invalid(key, "%v", err)
	}
	return rate, nil
}
