package writer

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eventreplay/replay/internal/archive"
	"github.com/eventreplay/replay/internal/archive/index"
	"github.com/eventreplay/replay/internal/metrics"
)

func TestMemoryBudget_CoversTheWritersOfEveryArchiver(t *testing.T) {
	const limitBytes = 3 << 20
	budget := NewMemoryBudget(limitBytes)
	var writers []*partitionWriter
	for range 4 {
		archiver := NewArchiver(new(archive.Archive), nil, Config{Log: archive.Events, Memory: budget, FlushEvents: math.MaxInt}, metrics.New(nil, ""), nil)
		writer := &partitionWriter{archiver: archiver, backlog: newBacklogReporter(archiver, 0), batch: NewBatch(archive.Events, new(index.Entry), NewCodec("gzip"))}
		archiver.addWriter(writer)
		value := fmt.Sprintf(`{"type":"page","userId":"u","writeKey":"w","padding":%q}`, strings.Repeat("x", limitBytes/8))
		writer.withLock(func() { writer.addRecords([]*kgo.Record{kgo.StringRecord(value)}) })
		writers = append(writers, writer)
	}
	sumUncompressedBytes := func() (sum int64) {
		for _, writer := range writers {
			sum += writer.uncompressedBytes.Load()
		}
		return sum
	}
	before := sumUncompressedBytes()
	budget.enforceLimit()
	if after := sumUncompressedBytes(); before <= limitBytes/3 || after > limitBytes/3 {
		t.Errorf("the writers had %d uncompressed bytes, and then %d; expected them to fall to at most %d", before, after, limitBytes/3)
	}
}
