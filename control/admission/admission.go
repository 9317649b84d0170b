// Package admission validates what can be known about a run before its source is listed.
package admission

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/control/sinks"
	"github.com/eventreplay/replay/filter"
	"github.com/eventreplay/replay/internal/archive"
	"github.com/eventreplay/replay/internal/schema"
	"github.com/eventreplay/replay/internal/secrets"
	"github.com/eventreplay/replay/internal/storeurl"
)

// ValidateSpec checks everything that does not depend on settings, including expressions.
func ValidateSpec(spec *config.Spec, submitted time.Time) error {
	if err := spec.Validate(submitted); err != nil {
		return err
	}
	_, err := filter.Compile(spec, config.Sink{}, submitted, 0)
	return err
}

// ValidateSinks compiles the where and transform of every sink, so that an error appears at startup and not during an incident.
func ValidateSinks(settings *config.Settings) error {
	for _, name := range settings.SinkNames() {
		sink, _ := settings.Sink(name) // it exists
		if _, err := filter.Compile(&config.Spec{Sink: name}, sink, time.Now(), 0); err != nil {
			return err
		}
	}
	return nil
}

// Validator checks runs and secrets against the settings.
type Validator struct {
	Settings *config.Settings
	Sinks    *sinks.Registry
	Secrets  *secrets.Resolver
}

// ValidateRun checks the run's spec, routing, sink, mapping, source permissions and credentials.
func (v *Validator) ValidateRun(run *schema.Run) error {
	if err := run.Spec.Validate(run.Submitted); err != nil {
		return err
	}
	if err := v.Settings.Integrations.ValidateRouting(&run.Spec.SourceConfig.Scopes); err != nil {
		return err
	}
	snapshot, err := v.Sinks.TakeSnapshot(run)
	if err != nil {
		return err
	}
	snapshot = cmp.Or(run.Snapshot, snapshot)
	spec := snapshot.ResolveSpec(run.Spec)
	if run.Spec.Verify != nil && !run.Spec.DryRun && snapshot.Sink.Topic == "" {
		return config.Invalid("verify.group", "needs a sink that is a topic, because only that has consumer groups")
	}
	if err := v.Settings.CheckMapping(spec, spec.SourceConfig.Mapping); err != nil {
		return err
	}
	if _, err := filter.Compile(spec, snapshot.Sink, run.Submitted, 0); err != nil {
		return err
	}
	_, err = v.ResolveSource(run)
	return err
}

// ResolveSource returns the location of a run's object store, if it has one, with its
// credentials. A service run may read only what the settings list.
func (v *Validator) ResolveSource(run *schema.Run) (storeurl.Location, error) {
	if run.Owner == schema.Service {
		if err := v.Settings.AuthorizeSpec(run.Spec); err != nil {
			return storeurl.Location{}, err
		}
	}
	source := &run.Spec.SourceConfig.Source
	if source.Archive != nil {
		location, _, err := archive.Locate(v.Settings.Archive.URL)
		return location, err
	}
	return source.Resolve(v.Secrets.LookUp)
}

// ValidateSecret decrypts a secret, and returns its sorted keys.
func (v *Validator) ValidateSecret(id string, ciphertext []byte) (keys []string, err error) {
	secret, err := v.Secrets.Decrypt(id, ciphertext)
	if err != nil {
		return nil, err
	}
	return slices.Sorted(maps.Keys(secret.Values)), nil
}
