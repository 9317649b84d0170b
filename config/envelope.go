package config

import (
	"cmp"

	"github.com/eventreplay/replay/internal/eventjson"
)

// Envelope names the member or column that holds the event.
type Envelope struct {
	// Path is the dotted path of the member or column. An array there holds several events.
	Path string `json:"path"`
	// Encoding is json, for a JSON value or a string that contains one, or base64. The default is json.
	Encoding EnvelopeEncoding `json:"encoding,omitempty"`
}

// EnvelopeEncoding is how an envelope's member holds the event.
type EnvelopeEncoding string

// The encodings.
const (
	EncodingJSON   EnvelopeEncoding = "json"
	EncodingBase64 EnvelopeEncoding = "base64"
)

// SplitPath returns the member names in Path, or nil if e is nil or Path is invalid.
func (e *Envelope) SplitPath() []string {
	if e == nil {
		return nil
	}
	names, _ := eventjson.SplitPath(e.Path)
	return names
}

func (e *Envelope) validate() error {
	const key = "sourceConfig.envelope"
	if e == nil {
		return nil
	}
	return cmp.Or(
		require(e.SplitPath() != nil, key+".path", "takes a dotted path (--envelope), such as data.event"),
		requireOneOf(key+".encoding", e.Encoding, EncodingJSON, EncodingBase64),
	)
}
