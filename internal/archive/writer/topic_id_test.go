package writer_test

import (
	"context"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eventreplay/replay/internal/archive"
	"github.com/eventreplay/replay/internal/archive/index"
	"github.com/eventreplay/replay/internal/archive/query"
	"github.com/eventreplay/replay/internal/archive/writer"
	"github.com/eventreplay/replay/internal/kafka/kafkatest"
	"github.com/eventreplay/replay/internal/metrics"
	"github.com/eventreplay/replay/internal/retry"
	"github.com/eventreplay/replay/internal/schema"
)

func TestArchiver_ContinuesChainWhenTopicGetsID(t *testing.T) {
	const recordCount = 5
	for _, test := range []struct {
		name               string
		zeroChainEnd       int64
		expectedTailFrom   int64
		expectedChainCount int
	}{
		{name: "upgraded", zeroChainEnd: 3, expectedTailFrom: 3, expectedChainCount: 1},
		{name: "recreated", zeroChainEnd: recordCount + 1, expectedTailFrom: 0, expectedChainCount: 2},
	} {
		t.Run(test.name, func(t *testing.T) {
			ctx, cluster := kafkatest.Start(t)
			for range recordCount {
				cluster.Write("", kgo.StringRecord(`{"type":"page","writeKey":"web","userId":"a"}`))
			}
			opened, err := archive.Open(ctx, t.TempDir(), nil)
			kafkatest.RequireNoError(t, err)
			defer opened.Close()
			logIndex := index.New(opened, archive.Events)
			archived := &index.Entry{To: test.zeroChainEnd, DataEnd: test.zeroChainEnd, ArchivedAt: time.Now().UnixMilli()}
			kafkatest.RequireNoError(t, logIndex.WriteSummary(ctx, index.PartitionID{TopicID: schema.ZeroTopicID}, archived, index.RollupFile))

			var chainEnds map[index.PartitionID]int64
			readTail := func() query.Tail {
				kafkatest.RequireNoError(t, logIndex.WithChains(ctx, func(chains []*index.Chain) error {
					chainEnds = index.CollectEnds(chains)
					return nil
				}))
				liveTopic := query.LiveTopic{Cluster: cluster.Cluster, Name: kafkatest.Topic}
				tails, err := liveTopic.ListTails(ctx, logIndex, chainEnds)
				kafkatest.RequireNoError(t, err)
				return tails[0]
			}
			if tail := readTail(); tail.From != test.expectedTailFrom {
				t.Errorf("the tail starts at offset %d, expected %d", tail.From, test.expectedTailFrom)
			}

			config := writer.Config{Log: archive.Events, Topic: kafkatest.Topic, Group: "archive", FlushEvents: 1, FlushInterval: time.Second, Memory: writer.NewMemoryBudget(16 << 20)}
			archiver := writer.NewArchiver(opened, cluster.Cluster, config, metrics.New(nil, ""), slog.New(slog.DiscardHandler))
			archiverCtx, cancel := context.WithCancel(ctx)
			var archiving sync.WaitGroup
			defer archiving.Wait()
			defer cancel()
			archiving.Go(func() { _ = archiver.Run(archiverCtx) }) // a failure makes the poll time out
			kafkatest.RequireNoError(t, retry.Poll(ctx, 10*time.Millisecond, func() (bool, error) { return readTail().From == recordCount, nil }))
			if len(chainEnds) != test.expectedChainCount {
				t.Errorf("the chains end at %v, expected %d chains", chainEnds, test.expectedChainCount)
			}

			laterID := strings.Repeat("ab", 16)
			later, err := logIndex.FindChainTopic(ctx, laterID, func() (map[int32]int64, error) { return map[int32]int64{0: 1000}, nil })
			if later.ID != laterID || err != nil {
				t.Errorf("a later topic continues the chains of %s (%v), expected chains of its own", later.ID, err)
			}
		})
	}
}
