package httpsink

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/event"
	"github.com/eventreplay/replay/internal/program"
	"github.com/eventreplay/replay/internal/retry"
	"github.com/eventreplay/replay/internal/schema"
	"github.com/eventreplay/replay/internal/store/cloudhttp"
	"github.com/eventreplay/replay/internal/text"
	"github.com/eventreplay/replay/producer/routing"
)

const (
	maxResponseBytes      = 64 << 10
	maxShownResponseBytes = 300
	redacted              = "[redacted]"
)

// endpoint is a sink's URL with its credentials. No error that it returns holds a credential.
type endpoint struct {
	settingsKey string
	protocol    config.Protocol
	origin      string
	url         string
	header      http.Header
	writeKeys   map[string]string
	credentials []string // each form in which a secret value is sent
	client      *http.Client
}

func newEndpoint(sinkName string, settings *config.HTTPSink, lookUpSecret config.SecretLookup) (*endpoint, error) {
	e := &endpoint{
		settingsKey: "sinks." + sinkName + ".http",
		protocol:    settings.Protocol,
		origin:      settings.GetOrigin(),
		header:      http.Header{"User-Agent": {"eventreplay/" + program.Version()}, "Content-Type": {"application/x-ndjson"}},
		writeKeys:   map[string]string{},
		client:      cloudhttp.NewClient(cloudhttp.NewTransport(), new(atomic.Bool)),
	}
	e.client.Timeout = time.Duration(settings.Timeout)
	if e.protocol.IsTracking() {
		e.header.Set("Content-Type", "application/json")
	}
	return e, e.resolveSettings(settings, func(key string) (string, error) {
		value, err := lookUpSecret.ReadTrimmed(settings.SecretRef, key)
		if err != nil {
			return "", err
		}
		if !httpguts.ValidHeaderFieldValue(value) {
			return "", fmt.Errorf("key %s of secret %q holds a line break or another control character", key, settings.SecretRef)
		}
		e.credentials = append(e.credentials, encodeBasicCredentials(value), escapeForURL(value), value)
		return value, nil
	})
}

func (e *endpoint) resolveSettings(settings *config.HTTPSink, lookUp func(key string) (string, error)) (err error) {
	e.url, err = config.ExpandSecrets(settings.URL, func(key string) (string, error) {
		value, err := lookUp(key)
		return escapeForURL(value), err
	})
	if err == nil && e.protocol.IsTracking() {
		e.url, err = url.JoinPath(e.url, "v1/batch") // the URL was valid, and its secrets are escaped
	}
	if err != nil {
		return config.Invalid(e.settingsKey+".url", "%v", err)
	}
	for name, template := range settings.Headers {
		value, err := config.ExpandSecrets(template, lookUp)
		if err != nil {
			return config.Invalid(e.settingsKey+".headers."+name, "%v", err)
		}
		e.header.Set(name, value)
	}
	for writeKey, reference := range settings.WriteKeys {
		e.writeKeys[writeKey], err = config.ExpandSecrets(reference, lookUp)
		if err != nil {
			return config.Invalid(e.settingsKey+".writeKeys."+writeKey, "%v", err)
		}
	}
	return nil
}

// escapeForURL returns text that is literal in both a path segment and a query value.
func escapeForURL(value string) string { return strings.ReplaceAll(url.QueryEscape(value), "+", "%20") }

func encodeBasicCredentials(user string) string {
	return base64.StdEncoding.EncodeToString([]byte(user + ":"))
}

// addRunHeaders gives a webhook the headers that a Kafka record has for its run.
func (e *endpoint) addRunHeaders(run *schema.Run) {
	if e.protocol != config.Webhook {
		return
	}
	e.header.Set(event.HeaderRunID, run.ID)
	for _, header := range routing.ListHeaders(&run.Spec.SourceConfig.Scopes) {
		e.header.Set(header.Name, string(header.Value))
	}
}

func (e *endpoint) post(ctx context.Context, c *content) error {
	return e.send(ctx, http.MethodPost, c)
}

// send returns nil for a 2xx response, and a [*statusError] for any other.
func (e *endpoint) send(ctx context.Context, method string, c *content) error {
	request, err := http.NewRequestWithContext(ctx, method, e.url, bytes.NewReader(c.body))
	if err != nil {
		return e.classifyTransportError(err)
	}
	request.Header = e.header.Clone()
	if c.writeKey != "" {
		request.SetBasicAuth(cmp.Or(e.writeKeys[c.writeKey], c.writeKey), "")
	}
	if c.idempotencyKey != "" {
		request.Header.Set("Idempotency-Key", c.idempotencyKey)
	}
	response, err := e.client.Do(request)
	if err != nil {
		return e.classifyTransportError(err)
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxResponseBytes)) // the status is the answer
	if response.StatusCode/100 == 2 {
		return nil
	}
	failure := &statusError{
		origin:     e.origin,
		statusCode: response.StatusCode,
		body:       text.Truncate(e.redactCredentials(string(bytes.TrimSpace(body))), maxShownResponseBytes),
		retryAt:    parseRetryAfter(response.Header.Get("Retry-After"), time.Now()),
	}
	failure.advice = e.formatAdvice(failure, c.writeKey)
	return failure
}

func (e *endpoint) formatAdvice(failure *statusError, writeKey string) string {
	switch {
	case failure.isRetryable() || failure.refusesContent():
		return ""
	case failure.isRedirect():
		return fmt.Sprintf("redirects are not followed, so set %s.url to the final URL", e.settingsKey)
	case writeKey != "":
		return fmt.Sprintf("check %[1]s.url, and the entry of %[1]s.writeKeys for the events' write key %[2]q", e.settingsKey, text.Truncate(writeKey, 100))
	case failure.refusesCredentials():
		return fmt.Sprintf("check the credentials in %s.headers", e.settingsKey)
	}
	return fmt.Sprintf("check %s.url", e.settingsKey)
}

// classifyTransportError drops the URL from err. Only a certificate or a scheme that is wrong is permanent.
func (e *endpoint) classifyTransportError(err error) error {
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		err = urlErr.Err
	}
	described := fmt.Errorf("request to %s: %s", e.origin, e.redactCredentials(err.Error()))
	_, isCertificateErr := errors.AsType[*tls.CertificateVerificationError](err)
	if isCertificateErr || errors.Is(err, http.ErrSchemeMismatch) {
		return described
	}
	return retry.MarkRetryable(described)
}

// redactCredentials is needed because an endpoint can quote its request.
func (e *endpoint) redactCredentials(message string) string {
	for _, credential := range e.credentials {
		message = strings.ReplaceAll(message, credential, redacted)
	}
	return message
}

func (e *endpoint) close() { e.client.CloseIdleConnections() }
