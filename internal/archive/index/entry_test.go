package index

import (
	"bytes"
	"strings"
	"testing"

	"github.com/klauspost/compress/gzip"

	"github.com/eventreplay/replay/internal/catalog/summary"
)

func TestDecodeEntry_RejectsNewerFormatVersion(t *testing.T) {
	var encoded bytes.Buffer
	compressor := gzip.NewWriter(&encoded)
	_, _ = compressor.Write([]byte(`{"version":3,"from":0,"to":1}`))
	_ = compressor.Close()
	_, err := decodeEntry("0.entry", bytes.NewReader(encoded.Bytes()), summary.MessageIDs)
	if err == nil || !strings.Contains(err.Error(), "format version 3") {
		t.Errorf("got %v, expected an error that names format version 3", err)
	}
}
