package executor

import (
	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/reader/envelope"
)

// newEnvelopeOptions returns the envelopes that the run decodes.
func (x *execution) newEnvelopeOptions() envelope.Options {
	configured := x.Run.Spec.SourceConfig.Envelope
	return envelope.Options{
		Path:     configured.SplitPath(),
		IsBase64: configured != nil && configured.Encoding == config.EncodingBase64,
		IsMapped: !x.Run.Snapshot.Mapping.IsZero(),
	}
}
