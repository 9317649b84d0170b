package kafka

import (
	"context"
	"iter"

	"github.com/twmb/franz-go/pkg/kgo"
)

// FollowRecords yields the committed records of a topic from startOffsets on, as they are committed. It ends without an
// error when ctx ends. A permanent error is the last value yielded. It joins no group.
func (c *Cluster) FollowRecords(ctx context.Context, topic string, startOffsets map[int32]int64) iter.Seq2[*kgo.Record, error] {
	return func(yield func(*kgo.Record, error) bool) {
		starts := map[int32]kgo.Offset{}
		for partition, offset := range startOffsets {
			starts[partition] = kgo.NewOffset().At(offset)
		}
		client, err := c.NewClient(
			kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{topic: starts}),
			kgo.ConsumeResetOffset(kgo.NewOffset().AtStart()))
		if err != nil {
			yield(nil, err)
			return
		}
		defer client.Close()
		for ctx.Err() == nil {
			fetches := client.PollFetches(ctx)
			for record := range fetches.RecordsAll() {
				if !yield(record, nil) {
					return
				}
			}
			if err := fetches.Err(); IsPermanent(err) {
				yield(nil, WrapError(err, "Read", "topic", topic))
				return
			}
		}
	}
}
