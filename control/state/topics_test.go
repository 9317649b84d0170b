package state

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/internal/kafka/kafkatest"
	"github.com/eventreplay/replay/internal/schema"
)

var (
	settings   = &config.Settings{Namespace: "test", Slices: 1, RunRetention: 1e15}
	stateTopic = settings.Namespace.Name(StateTopic)
)

// answerCreations has answer stand in for the cluster wherever it returns an answer.
func answerCreations(c *kafkatest.Cluster, answer func(kmsg.CreateTopicsRequestTopic) *kmsg.CreateTopicsResponseTopic) {
	c.Fake.ControlKey(kmsg.CreateTopics.Int16(), func(r kmsg.Request) (kmsg.Response, error, bool) {
		c.Fake.KeepControl()
		topic, response := r.(*kmsg.CreateTopicsRequest).Topics[0], r.ResponseKind().(*kmsg.CreateTopicsResponse)
		if given := answer(topic); given != nil {
			given.Topic = topic.Topic
			response.Topics = append(response.Topics, *given)
		}
		return response, nil, response.Topics != nil
	})
}

func refuseConfig(c *kafkatest.Cluster, setting string) {
	answerCreations(c, func(topic kmsg.CreateTopicsRequestTopic) *kmsg.CreateTopicsResponseTopic {
		if slices.ContainsFunc(topic.Configs, func(c kmsg.CreateTopicsRequestTopicConfig) bool { return c.Name == setting }) {
			return &kmsg.CreateTopicsResponseTopic{ErrorCode: kerr.PolicyViolation.Code, ErrorMessage: new(setting + " is fixed here")}
		}
		return nil
	})
}

func TestEnsureTopics_OmitsOnlyOptionalConfigsThatPolicyRefuses(t *testing.T) {
	for setting, expectedConfigs := range map[string]map[string]string{
		"nothing":                        {"segment.bytes": "2097152", "unclean.leader.election.enable": "false", "min.insync.replicas": "2"},
		"segment.ms":                     {"segment.bytes": "2097152", "delete.retention.ms": "3600000", "min.cleanable.dirty.ratio": "0.1"},
		"segment.bytes":                  {"segment.ms": "3600000", "unclean.leader.election.enable": "false", "min.insync.replicas": "2"},
		"unclean.leader.election.enable": {"segment.bytes": "2097152", "min.insync.replicas": "2"},
		"min.insync.replicas":            {"unclean.leader.election.enable": "false", "cleanup.policy": "compact", "max.message.bytes": "1048576"},
	} {
		t.Run(setting, func(t *testing.T) {
			ctx, c := kafkatest.Start(t, kfake.NumBrokers(3))
			refuseConfig(c, setting)
			kafkatest.RequireNoError(t, EnsureTopics(ctx, c.Cluster, settings, true))
			got, err := c.DescribeConfigs(ctx, stateTopic)
			for key, expected := range expectedConfigs {
				if got[key] != expected {
					t.Errorf("%s is %q, expected %s: %v", key, got[key], expected, err)
				}
			}
		})
	}
}

func TestEnsureTopics_RefusalQuotesBrokerMessage(t *testing.T) {
	ctx, c := kafkatest.Start(t)
	refuseConfig(c, "cleanup.policy")
	if err := EnsureTopics(ctx, c.Cluster, settings, true); !errors.As(err, new(*config.Error)) || !strings.Contains(err.Error(), "cleanup.policy is fixed here") {
		t.Errorf("got %v", err)
	}
}

func TestValidateCreation_CountsOfflineBrokersAsReplicas(t *testing.T) {
	for _, registered := range []int16{1, 2, 3} {
		t.Run(fmt.Sprint(registered), func(t *testing.T) {
			ctx, c := kafkatest.Start(t)
			answerCreations(c, func(topic kmsg.CreateTopicsRequestTopic) *kmsg.CreateTopicsResponseTopic {
				if topic.ReplicationFactor > registered {
					return &kmsg.CreateTopicsResponseTopic{ErrorCode: kerr.InvalidReplicationFactor.Code}
				}
				if topic.ReplicationFactor < registered {
					t.Errorf("only %d replicas were asked for", topic.ReplicationFactor)
				}
				return new(kmsg.CreateTopicsResponseTopic)
			})
			kafkatest.RequireNoError(t, ListTopicSpecs(settings)[0].ValidateCreation(ctx, c.Cluster))
		})
	}
}

func TestEnsureTopics_WaitsUntilEveryBrokerKnowsTopic(t *testing.T) {
	ctx, c := kafkatest.Start(t, kfake.NumBrokers(3))
	const lag = 20
	behind := c.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Metadata}, Nodes: []int32{2}, Topic: stateTopic, Err: kerr.UnknownTopicOrPartition, Count: lag})
	kafkatest.RequireNoError(t, EnsureTopics(ctx, c.Cluster, settings, true))
	if behind.Hits() != lag {
		t.Errorf("a broker will deny the topic %d more times", lag-behind.Hits())
	}
}

func newStateRecord(partition int32, entry Entry) *kgo.Record {
	record := newVersionedRecord(stateTopic, entry.Key.String(), entry.Value, schema.StateV2)
	record.Partition = partition
	return record
}

func TestOpenView_ReadsTruncatedPartitionAsEmpty(t *testing.T) {
	ctx, c := kafkatest.Start(t, kfake.SeedTopics(2, stateTopic))
	c.Write("", newStateRecord(0, ControlPositionKey.Set(&schema.ControlPosition{})), newStateRecord(1, ServiceInfoKey.Set(&schema.ServiceInfo{})))
	kafkatest.RequireNoError(t, c.Fake.DeleteRecords(stateTopic, 0, 1))
	view, err := OpenView(ctx, c.Cluster, settings.Namespace)
	kafkatest.RequireNoError(t, err)
	defer view.Close()
	if ControlPositionKey.Get(view) != nil || ServiceInfoKey.Get(view) == nil {
		t.Error("the view does not hold what the topic does")
	}
}

func TestOpenView_FollowsAddedPartitions(t *testing.T) {
	ctx, c := kafkatest.Start(t)
	kafkatest.RequireNoError(t, EnsureTopics(ctx, c.Cluster, settings, true))
	c.Write("", newStateRecord(0, ControlPositionKey.Set(&schema.ControlPosition{})))
	view, err := OpenView(ctx, c.Cluster, settings.Namespace)
	kafkatest.RequireNoError(t, err)
	defer view.Close()
	grown := *settings
	grown.Slices++
	kafkatest.RequireNoError(t, EnsureTopics(ctx, c.Cluster, &grown, true))
	c.Write("", newStateRecord(FirstSlicePartition+1, ServiceInfoKey.Set(&schema.ServiceInfo{})))
	kafkatest.RequireNoError(t, view.WaitUntil(ctx, func() bool { return ServiceInfoKey.Get(view) != nil }))
}
