package gcs

import (
	"context"
	"errors"
	"net/url"
	"strings"

	"cloud.google.com/go/auth"
	"cloud.google.com/go/auth/credentials"
	"cloud.google.com/go/compute/metadata"
	"golang.org/x/oauth2/google"
	storage "google.golang.org/api/storage/v1"

	"github.com/eventreplay/replay/internal/store/backend"
	"github.com/eventreplay/replay/internal/store/cloudhttp"
)

// tokenSource returns a bearer token.
type tokenSource func(context.Context) (string, error)

// newTokenSource uses serviceAccountKey, or else the default credential chain. Without a key it returns nil for
// an endpoint without TLS: the workload's token must not be sent in plaintext, and emulators need none.
func newTokenSource(ctx context.Context, serviceAccountKey, endpoint string) (tokenSource, error) {
	if serviceAccountKey != "" {
		return newKeyTokenSource(serviceAccountKey)
	}
	if strings.HasPrefix(endpoint, "https://") {
		return newDefaultTokenSource(ctx)
	}
	return nil, nil
}

// newKeyTokenSource signs tokens locally, so no URL in serviceAccountKey is contacted.
func newKeyTokenSource(serviceAccountKey string) (tokenSource, error) {
	source, err := google.JWTAccessTokenSourceWithScope([]byte(serviceAccountKey), storage.DevstorageReadWriteScope)
	if err != nil { // The message of err may quote the key.
		return nil, backend.NewPermanentError(backend.ErrCredentials, `serviceAccountKey must be a whole JSON key file whose type is "service_account"`)
	}
	return func(context.Context) (string, error) {
		token, err := source.Token()
		if err != nil {
			return "", backend.NewPermanentError(backend.ErrCredentials, err.Error())
		}
		return token.AccessToken, nil
	}, nil
}

// newDefaultTokenSource requests one token, to verify that the default credential chain works. It ignores
// an outage of the token service, because each request to the store gets a token again, with retries.
func newDefaultTokenSource(ctx context.Context) (tokenSource, error) {
	const searched = "looked in the spec, GOOGLE_APPLICATION_CREDENTIALS, gcloud's file and the workload's identity: "
	ctx, cancel := context.WithTimeout(ctx, cloudhttp.CredentialsTimeout)
	defer cancel()
	detected, err := credentials.DetectDefault(&credentials.DetectOptions{Scopes: []string{storage.DevstorageReadWriteScope}})
	if err != nil {
		return nil, backend.NewPermanentError(backend.ErrCredentials, searched+err.Error())
	}
	if _, err := detected.Token(ctx); err != nil && !isTokenServiceOutage(err) {
		return nil, backend.NewPermanentError(backend.ErrCredentials, searched+err.Error())
	}
	return func(ctx context.Context) (string, error) {
		token, err := detected.Token(ctx)
		if err != nil {
			return "", classifyRefreshError(err)
		}
		return token.Value, nil
	}, nil
}

// isTokenServiceOutage reports whether err is a transient failure of a request to a token service.
func isTokenServiceOutage(err error) bool {
	if failure, ok := errors.AsType[*auth.Error](err); ok && failure.Response != nil {
		return cloudhttp.IsTransientStatus(failure.Response.StatusCode)
	}
	if failure, ok := errors.AsType[*metadata.Error](err); ok {
		return cloudhttp.IsTransientStatus(failure.Code)
	}
	_, isSendError := errors.AsType[*url.Error](err)
	return isSendError || errors.Is(err, context.DeadlineExceeded)
}

// classifyRefreshError distinguishes rejected credentials from an outage of the token service.
func classifyRefreshError(err error) error {
	failure, ok := errors.AsType[*auth.Error](err)
	hasResponse := ok && failure.Response != nil
	if hasResponse && !cloudhttp.IsTransientStatus(failure.Response.StatusCode) {
		return backend.NewPermanentError(backend.ErrCredentials, err.Error())
	}
	return backend.NewTransientError("refresh the credentials: " + err.Error())
}
