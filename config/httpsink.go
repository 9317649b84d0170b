package config

import (
	"cmp"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"
)

// HTTPSink is an endpoint that receives events in POST requests.
type HTTPSink struct {
	URL        string     `json:"url,omitempty"`
	Protocol   Protocol   `json:"protocol,omitempty"`
	MessageIDs MessageIDs `json:"messageIds,omitempty"`
	// SecretRef names the secret that $$secret.KEY$$ reads from, in URL, Headers and WriteKeys.
	SecretRef string            `json:"secretRef,omitempty"`
	Headers   map[string]string `json:"headers,omitempty"`
	// WriteKeys maps an event's write key to a reference to the one that authenticates its request.
	WriteKeys      map[string]string `json:"writeKeys,omitempty"`
	Concurrency    int               `json:"concurrency,omitempty"`
	Timeout        Duration          `json:"timeout,omitzero"`
	AllowPlainHTTP bool              `json:"allowPlainHttp,omitempty"`
}

// Protocol is the request format of an HTTP sink.
type Protocol string

// The protocols.
const (
	Segment     Protocol = "segment"
	RudderStack Protocol = "rudderstack"
	Webhook     Protocol = "webhook"
)

// IsTracking reports whether the protocol is a vendor's tracking API.
func (p Protocol) IsTracking() bool { return p == Segment || p == RudderStack }

// MessageIDs selects the messageId that a tracking API receives.
type MessageIDs string

// The choices of messageId.
const (
	KeepMessageIDs   MessageIDs = "keep"
	DeriveMessageIDs MessageIDs = "derive"
)

const (
	defaultHTTPConcurrency = 16
	maxHTTPConcurrency     = 64
	defaultHTTPTimeout     = Duration(30 * time.Second)
)

const messageIDsChoice = "is required for segment, which answers 200 and drops an event whose messageId it saw in the last 24 hours or more. " +
	"With keep, a replay of recent events can deliver nothing. With derive, each run gets new ids, so a warehouse that already has an event stores it twice"

var (
	embeddedSecretReference = regexp.MustCompile(`\$\$secret\.(` + secretNamePattern + `)\$\$`)
	credentialHeaderName    = regexp.MustCompile(`(?i)auth|cookie|key|token|secret|password|signature`)
	// reservedHeaderName matches the headers that the sink or the HTTP client sets.
	reservedHeaderName = regexp.MustCompile(`(?i)^(host|content-length|content-encoding|transfer-encoding|idempotency-key|replay-.*)$`)
)

// IsSet reports whether the sink is an HTTP sink.
func (h *HTTPSink) IsSet() bool { return h.URL != "" || h.Protocol != "" }

// GetOrigin returns the scheme, host and port of a valid URL. The path and the query can hold a credential.
func (h *HTTPSink) GetOrigin() string {
	parsed, err := url.Parse(h.URL)
	if err != nil {
		return ""
	}
	return parsed.Scheme + "://" + parsed.Host
}

// OmitConnection returns the settings that determine what a run sends, which hold no credential.
func (h *HTTPSink) OmitConnection() HTTPSink {
	return HTTPSink{URL: h.GetOrigin(), Protocol: h.Protocol, MessageIDs: h.MessageIDs}
}

func (h *HTTPSink) applyDefaults() {
	h.Concurrency = cmp.Or(h.Concurrency, defaultHTTPConcurrency)
	h.Timeout = cmp.Or(h.Timeout, defaultHTTPTimeout)
	if h.Protocol == RudderStack {
		h.MessageIDs = cmp.Or(h.MessageIDs, KeepMessageIDs)
	}
}

// ExpandSecrets replaces each $$secret.KEY$$ in text with the result of lookUp.
func ExpandSecrets(text string, lookUp func(key string) (string, error)) (string, error) {
	var firstErr error
	expanded := embeddedSecretReference.ReplaceAllStringFunc(text, func(reference string) string {
		value, err := lookUp(embeddedSecretReference.FindStringSubmatch(reference)[1])
		firstErr = cmp.Or(firstErr, err)
		return value
	})
	return expanded, firstErr
}

// validate shows no value in its errors, because any of them can be a credential.
func (h *HTTPSink) validate(key string) error {
	isTracking := h.Protocol.IsTracking()
	err := cmp.Or(
		h.validateURL(key),
		require(h.Protocol != "", key+".protocol", "is required: segment, rudderstack or webhook"),
		requireOneOf(key+".protocol", h.Protocol, Segment, RudderStack, Webhook),
		requireOneOf(key+".messageIds", h.MessageIDs, KeepMessageIDs, DeriveMessageIDs),
		require(h.Protocol != Segment || h.MessageIDs != "", key+".messageIds", messageIDsChoice),
		require(isTracking || h.MessageIDs == "", key+".messageIds", "applies to segment and rudderstack only"),
		require(isTracking || len(h.WriteKeys) == 0, key+".writeKeys", "applies to segment and rudderstack only"),
		requireRange(key+".concurrency", cmp.Or(h.Concurrency, defaultHTTPConcurrency), 1, maxHTTPConcurrency),
		h.validateReferences(key, key+".url", h.URL),
	)
	if h.SecretRef != "" {
		err = cmp.Or(err, CheckSecretName(key+".secretRef", h.SecretRef))
	}
	for _, name := range slices.Sorted(maps.Keys(h.Headers)) {
		err = cmp.Or(err, h.validateHeader(key, name))
	}
	for _, writeKey := range slices.Sorted(maps.Keys(h.WriteKeys)) {
		entryKey := key + ".writeKeys." + writeKey
		err = cmp.Or(err,
			require(secretReference.MatchString(h.WriteKeys[writeKey]), entryKey, "takes only a reference such as $$secret.KEY$$"),
			h.validateReferences(key, entryKey, h.WriteKeys[writeKey]))
	}
	return err
}

func (h *HTTPSink) validateURL(key string) error {
	parsed, err := url.Parse(h.URL)
	if err != nil || parsed.Hostname() == "" || (parsed.Scheme != "https" && parsed.Scheme != "http") {
		return Invalid(key+".url", "takes a URL such as https://api.example.com")
	}
	isEncryptedOrLocal := parsed.Scheme == "https" || isLoopbackHost(parsed.Hostname())
	hasBatchPath := strings.HasSuffix(strings.TrimSuffix(parsed.Path, "/"), "/v1/batch")
	return cmp.Or(
		require(parsed.User == nil, key+".url", "must not hold a user or password; use headers with a $$secret.KEY$$"),
		require(!strings.Contains(parsed.Host, "$"), key+".url", "takes $$secret.KEY$$ in its path and query only"),
		require(isEncryptedOrLocal || h.AllowPlainHTTP, key+".url", "would send events and credentials unencrypted; use https, or set %s.allowPlainHttp", key),
		require(!hasBatchPath || !h.Protocol.IsTracking(), key+".url", "must not end in /v1/batch, which the sink appends"),
	)
}

func (h *HTTPSink) validateHeader(key, name string) error {
	if !httpguts.ValidHeaderFieldName(name) { // The error omits name, which may be joined to its value.
		return Invalid(key+".headers", "has a key that is not a valid header name")
	}
	headerKey := key + ".headers." + name
	value := h.Headers[name]
	isLiteralCredential := credentialHeaderName.MatchString(name) && !embeddedSecretReference.MatchString(value)
	replacesWriteKey := h.Protocol.IsTracking() && strings.EqualFold(name, "Authorization")
	return cmp.Or(
		require(!reservedHeaderName.MatchString(name) && !replacesWriteKey, headerKey, "is a header that the sink sets itself"),
		require(httpguts.ValidHeaderFieldValue(value), headerKey, "holds a line break or another control character"),
		require(!isLiteralCredential, headerKey, "is a credential, so it takes a reference, as in `Bearer $$secret.KEY$$`"),
		h.validateReferences(key, headerKey, value),
	)
}

func (h *HTTPSink) validateReferences(key, valueKey, value string) error {
	withoutReferences := embeddedSecretReference.ReplaceAllString(value, "")
	return cmp.Or(
		require(!strings.Contains(withoutReferences, "$secret"), valueKey, "has a malformed reference; write $$secret.KEY$$"),
		require(withoutReferences == value || h.SecretRef != "", valueKey, "needs %s.secretRef to name the secret", key),
	)
}
