package doctor

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/filter"
	"github.com/eventreplay/replay/internal/kafka"
	"github.com/eventreplay/replay/internal/record"
	"github.com/eventreplay/replay/reader/kafkalog"
)

const noLiveEventsSuffix = " exists, and has no recent live events to compare keys with"

// checkPartitioning checks that a user's replayed events would be in the same partition as their live ones.
func (d *Doctor) checkPartitioning(ctx context.Context, name string, sink config.Sink) (string, error) {
	if sink.Topic == "" {
		return "", errors.New("ingest.topic is not set; name the live topic")
	}
	if _, err := d.Cluster.DescribeTopic(ctx, sink.Topic); err != nil {
		return "", err
	}
	sample, err := d.Cluster.SampleLiveRecords(ctx, sink.Topic)
	switch {
	case kafka.IsAuthorizationError(err): // checkPermissions fails if a replay needs that permission
		return sink.Topic + " exists; comparing keys with its live events takes a user who may read it", nil
	case err != nil:
		return "", err
	case len(sample.Records) == 0:
		return sink.Topic + noLiveEventsSuffix, nil
	}
	eventCount, err := d.compareKeys(sample, name, sink)
	if err != nil {
		return "", err
	}
	partitioner, err := comparePartitions(sample, sink)
	if err != nil {
		return "", err
	}
	compression := d.Cluster.Compression()
	if compression == config.AutoCompression {
		compression = sample.MatchCompression()
	}
	comparison := fmt.Sprintf("key and partitioner match %d live events on %s", eventCount, sink.Topic)
	if eventCount == 0 {
		comparison = sink.Topic + noLiveEventsSuffix
	}
	return fmt.Sprintf("%s; a replay uses partitioner %s and compression %s", comparison, partitioner, compression), nil
}

// compareKeys returns an error unless the sink's key fields give the live key of each sampled event.
func (d *Doctor) compareKeys(sample kafka.LiveSample, name string, sink config.Sink) (eventCount int, err error) {
	if d.Settings.FindTopicFormat(sink.Topic).Payload.IsRaw() { // a raw record keeps its own key
		return len(sample.Records), nil
	}
	spec := &config.Spec{Sink: name}
	spec.SourceConfig.Source.Kafka = &config.KafkaSource{Topic: sink.Topic}
	spec.SourceConfig.Mapping = d.Settings.ResolveMapping(&spec.SourceConfig)
	rules, err := filter.Compile(spec, sink, time.Now(), 0)
	if err != nil {
		return 0, err
	}
	sameKeyCount := 0
	var item kafkalog.RecordItem
	for _, live := range sample.Records {
		item.Load(live)
		if item.Decision != record.Accepted {
			continue
		}
		eventCount++
		item.ApplyMapping(rules.Mapping())
		if bytes.Equal(rules.ExtractKey(&item.Event), live.Key) {
			sameKeyCount++
		}
	}
	if sameKeyCount < eventCount {
		return 0, fmt.Errorf("key %v gives the live key for %d of %d events on %s; list the fields that the live producers key by",
			sink.Key, sameKeyCount, eventCount, sink.Topic)
	}
	return eventCount, nil
}

// comparePartitions returns the partitioner that a replay would use, or an error unless it gives the live partition of each sampled key.
func comparePartitions(sample kafka.LiveSample, sink config.Sink) (config.Partitioner, error) {
	best, found := sample.MatchPartitioner()
	partitioner := sink.Partitioner
	if partitioner == config.AutoPartitioner {
		partitioner = best.Partitioner
	}
	matchCount := sample.CountMatches(partitioner, best.PartitionCount)
	if matchCount == best.KeyCount {
		return partitioner, nil
	}
	advice := "no partitioner matches every key, so the live producers disagree or use a custom partitioner"
	if found && best.Partitioner != partitioner {
		advice = fmt.Sprintf("set the sink's partitioner to %s, or to auto", best.Partitioner)
	}
	return "", fmt.Errorf("%s gives the live partition for %d of %d keys on %s; %s", partitioner, matchCount, best.KeyCount, sink.Topic, advice)
}
