package httpsink

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"github.com/eventreplay/replay/config"
)

// Probe checks a sink's secrets, URL and credentials with requests that hold no event: an empty
// batch for each entry of writeKeys, or else a HEAD request. It describes what it found.
func Probe(ctx context.Context, sinkName string, settings *config.HTTPSink, lookUpSecret config.SecretLookup) (string, error) {
	e, err := newEndpoint(sinkName, settings, lookUpSecret)
	if err != nil {
		return "", err
	}
	defer e.close()
	if len(e.writeKeys) == 0 {
		return e.origin + " answers a HEAD request", e.probeWithoutBody(ctx)
	}
	for _, writeKey := range slices.Sorted(maps.Keys(e.writeKeys)) {
		err := e.post(ctx, &content{body: []byte(batchPrefix + batchSuffix), writeKey: writeKey})
		failure, isStatusErr := errors.AsType[*statusError](err)
		if err != nil && (!isStatusErr || !failure.refusesContent()) {
			return "", err
		}
	}
	return fmt.Sprintf("%s does not refuse the credentials of an empty batch, for %d write keys", e.origin, len(e.writeKeys)), nil
}

// probeWithoutBody tolerates 404, 405 and 501, because a server may have a route for POST alone.
func (e *endpoint) probeWithoutBody(ctx context.Context) error {
	err := e.send(ctx, http.MethodHead, new(content))
	failure, isStatusErr := errors.AsType[*statusError](err)
	if !isStatusErr {
		return err
	}
	isUnavailable := failure.statusCode > http.StatusNotImplemented
	hasWrongCredentials := failure.refusesCredentials() && e.protocol == config.Webhook // a tracking API got no write key
	if isUnavailable || hasWrongCredentials || failure.isRedirect() {
		return err
	}
	return nil
}
