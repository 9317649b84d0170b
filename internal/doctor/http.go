package doctor

import (
	"context"
	"sync"

	"github.com/eventreplay/replay/control/state"
	"github.com/eventreplay/replay/internal/schema"
	"github.com/eventreplay/replay/internal/secrets"
	"github.com/eventreplay/replay/producer/httpsink"
)

// checkHTTPSinks needs Kafka only for a stored secret.
func (d *Doctor) checkHTTPSinks(ctx context.Context) (results []CheckResult) {
	for _, name := range d.Settings.SinkNames() {
		sink, _ := d.Settings.Sink(name) // it exists
		if sink.HTTP.IsSet() {
			results = append(results, runCheck(ctx, "sink "+name, func(ctx context.Context) (string, error) {
				return httpsink.Probe(ctx, name, &sink.HTTP, d.newSecretResolver(ctx, sink.HTTP.SecretRef).LookUp)
			}))
		}
	}
	return results
}

func (d *Doctor) newSecretResolver(ctx context.Context, secretID string) *secrets.Resolver {
	fetchStored := sync.OnceValue(func() *schema.EncryptedSecret {
		if d.Identity == nil {
			return nil
		}
		view, err := state.OpenView(ctx, d.Cluster, d.Settings.Namespace)
		if err != nil {
			d.Logger.Warn("stored secrets cannot be read", "error", err)
			return nil
		}
		defer view.Close()
		return view.FindSecret(secretID)
	})
	findStored := func(string) *schema.EncryptedSecret { return fetchStored() }
	return &secrets.Resolver{Given: d.Secret, Identity: d.Identity, FindStored: findStored, Files: d.Settings.Secrets}
}
