// Package suppression refuses a reader that has no suppression lists, if the deployment's service has some.
package suppression

import (
	"context"
	"errors"
	"fmt"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/control/state"
	"github.com/eventreplay/replay/internal/kafka"
	"github.com/eventreplay/replay/internal/schema"
)

// CheckService returns a [*config.Error] if settings name no list, and service has some. service may be nil.
func CheckService(settings *config.Settings, service *schema.ServiceInfo) error {
	if len(settings.Suppress) == 0 && service != nil && service.Suppresses {
		return config.Invalid("suppress", "is set for the service but not here, so deleted users would be replayed; name the same lists, or use `replayctl create replay`")
	}
	return nil
}

// CheckArchive refuses to read the archive without lists, unless the service that writes it is known to have none.
func CheckArchive(ctx context.Context, cluster *kafka.Cluster, settings *config.Settings) error {
	if len(settings.Suppress) > 0 {
		return nil
	}
	service, err := FetchServiceInfo(ctx, cluster, settings.Namespace)
	if err == nil && service == nil {
		err = fmt.Errorf("no service has started in namespace %s", settings.Namespace)
	}
	if err != nil && !errors.Is(err, context.Canceled) {
		return config.Invalid("suppress", "is not set here, and the lists of the archive's service cannot be checked (%v); "+
			"name the same lists, or a list with a placeholder id if it has none", err)
	}
	if err != nil {
		return err
	}
	return CheckService(settings, service)
}

// FetchServiceInfo returns nil if no service has started in namespace.
func FetchServiceInfo(ctx context.Context, cluster *kafka.Cluster, namespace config.Namespace) (*schema.ServiceInfo, error) {
	view, err := state.OpenViewIfExists(ctx, cluster, namespace)
	if err != nil {
		return nil, err
	}
	defer view.Close()
	return state.ServiceInfoKey.Get(view), view.Err()
}
