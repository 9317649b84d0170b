package command

import (
	"context"
	"log/slog"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eventreplay/replay/internal/kafka/kafkatest"
	"github.com/eventreplay/replay/internal/schema"
)

// startTopic returns a control topic that holds offsets 0 to 2.
func startTopic(t *testing.T) (context.Context, *kafkatest.Cluster, Topic) {
	ctx, cluster := kafkatest.Start(t)
	cluster.Write("", kgo.StringRecord("{}"), kgo.StringRecord("{}"), kgo.StringRecord("{}"))
	return ctx, cluster, Topic{Cluster: cluster.Cluster, Name: kafkatest.Topic}
}

func TestResolvePosition_KeepsOffsetWhenTopicGetsID(t *testing.T) {
	ctx, cluster, topic := startTopic(t)
	described, err := cluster.DescribeTopic(ctx, topic.Name)
	kafkatest.RequireNoError(t, err)
	for stored, expectedOffset := range map[schema.ControlPosition]int64{
		{TopicID: described.ID, Offset: 2}:             2,
		{TopicID: schema.ZeroTopicID, Offset: 3}:       3,
		{TopicID: schema.ZeroTopicID, Offset: 4}:       0,
		{TopicID: strings.Repeat("ab", 16), Offset: 2}: 0,
	} {
		position, err := topic.ResolvePosition(ctx, &stored)
		expected := schema.ControlPosition{TopicID: described.ID, Offset: expectedOffset}
		if position != expected || err != nil {
			t.Errorf("%+v resolves to %+v and %v, expected %+v", stored, position, err, expected)
		}
	}
}

func TestTail_LogsCommandsThatRetentionDeleted(t *testing.T) {
	ctx, cluster, topic := startTopic(t)
	kafkatest.RequireNoError(t, cluster.Fake.DeleteRecords(topic.Name, 0, 2))
	var output strings.Builder
	ctx, cancel := context.WithCancel(ctx)
	batches := make(chan []Received)
	go func() {
		defer close(batches)
		_ = topic.Tail(ctx, 1, batches, slog.New(slog.NewTextHandler(&output, nil))) // it returns the cause of ctx
	}()
	batch := <-batches
	cancel()
	<-batches
	if len(batch) != 1 || !strings.Contains(output.String(), "from=1 to=1") {
		t.Errorf("got %d commands and the log %q, expected one command and the deleted offset 1", len(batch), output.String())
	}
}
