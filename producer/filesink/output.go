package filesink

import (
	"cmp"
	"context"
	"path/filepath"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/internal/schema"
	"github.com/eventreplay/replay/internal/storeurl"
)

// Output holds the flags --output and --format of a foreground run.
type Output struct {
	Dir    string
	Format config.Format
}

// Accepts reports whether sink belongs to this package.
func Accepts(sink config.Sink) bool { return sink.IsDirectory() }

// ResolveSink returns the run's sink from the settings with the flags applied and a local directory as an absolute path, and its name, if it has one.
// With --output, any other kind of sink contributes only its where and transform.
func (o Output) ResolveSink(settings *config.Settings, run *schema.Run) (sink config.Sink, name string, err error) {
	if err := config.CheckDirectory("--output", o.Dir); err != nil {
		return sink, name, err
	}
	name = run.Spec.Sink
	if o.Dir == "" {
		name, err = run.Spec.ResolveSinkName(settings.ListSinkTopics())
		if err != nil {
			return sink, name, err
		}
	}
	if name == "" {
		sink = sink.WithDefaults()
	} else {
		sink, err = settings.Sink(name)
		if err != nil {
			return sink, name, err
		}
	}
	switch {
	case o.Dir != "" && !Accepts(sink):
		sink = config.Sink{Dir: o.Dir, Where: sink.Where, Transform: sink.Transform}
	case o.Dir != "":
		sink.Dir = o.Dir
	case !Accepts(sink) && o.Format != "":
		return sink, name, config.Invalid("--format", "applies to --output or a directory sink")
	case !Accepts(sink):
		return sink, name, nil
	case sink.Dir == "":
		return sink, name, config.Invalid("sinks."+name+".dir", "is not set, so this sink needs --output")
	default:
		sink.Dir = joinPath(sink.Dir, run.ID+"/"+name)
	}
	sink.Format = cmp.Or(o.Format, sink.Format)
	switch {
	case sink.Dir == config.Stdout && o.Format == config.Parquet:
		return sink, name, config.Invalid("--format", "must be ndjson with --output -")
	case sink.Dir == config.Stdout:
		sink.Format = config.NDJSON
	case !storeurl.IsURL(sink.Dir):
		sink.Dir, err = filepath.Abs(sink.Dir)
	}
	return sink.WithDefaults(), name, err
}

// RestoreRun implements [producer.RunRestorer].
func (d *Destination) RestoreRun(ctx context.Context) error {
	run := d.Run
	dir := run.Snapshot.Sink.Dir
	manifest, err := ReadManifest(ctx, dir, run.ID)
	if err != nil || manifest == nil {
		return err
	}
	stored := &manifest.Run
	if err := stored.CheckSameSpec(run.SpecDigest); err != nil {
		return err
	}
	if format := stored.Snapshot.Sink.Format; d.FormatFlag != "" && d.FormatFlag != format {
		return config.Invalid("--format", "run %s writes %s; choose another run id and directory for %s", run.ID, format, d.FormatFlag)
	}
	run.Submitted = stored.Submitted
	run.CreatedAt = stored.CreatedAt
	run.Submission = stored.Submission
	run.RulesVersion = stored.RulesVersion
	run.Snapshot = stored.Snapshot
	run.Snapshot.Sink.Dir = dir
	run.RejectedAtResume = manifest.Progress.Events.Rejected
	return nil
}
