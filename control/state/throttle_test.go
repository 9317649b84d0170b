package state

import (
	"errors"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/eventreplay/replay/internal/retry"
)

func TestTransactionalWriter_NamesQuotaThatDelaysCommit(t *testing.T) {
	f := newWriterFixture(t)
	writer := f.connect(f.newProcess().NewForegroundWriter("a"))
	// The error makes the client send another request, which the throttle delays.
	f.Fake.ControlKey(kmsg.Produce.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		response := request.ResponseKind().(*kmsg.ProduceResponse)
		response.ThrottleMillis = 30_000
		for _, topic := range request.(*kmsg.ProduceRequest).Topics {
			partition := kmsg.NewProduceResponseTopicPartition()
			partition.Partition = topic.Partitions[0].Partition
			partition.ErrorCode = kerr.NotEnoughReplicas.Code
			response.Topics = append(response.Topics, kmsg.ProduceResponseTopic{Topic: topic.Topic, TopicID: topic.TopicID, Partitions: []kmsg.ProduceResponseTopicPartition{partition}})
		}
		return response, nil, true
	})
	err := commitEvent(f.ctx, writer, 1)
	if !errors.Is(err, retry.ErrRetryable) || !strings.Contains(err.Error(), "quota throttled the producer for 30s") {
		t.Errorf("got %v, expected a retryable error that names the quota", err)
	}
}
