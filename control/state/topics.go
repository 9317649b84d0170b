// Package state stores the records of package schema in Kafka. It has the replayer's own topics, their keys,
// the transactional writer, and the view that reads them.
package state

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"golang.org/x/sync/errgroup"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/internal/kafka"
)

// The suffixes of a namespace's topics.
const (
	ControlTopic  = "control"
	StateTopic    = "state"
	PlansTopic    = "plans"
	RejectsTopic  = "rejects"
	WorkTopic     = "work"
	FailuresTopic = "failures"
	LedgerTopic   = "ledger"
)

// The suffixes of a namespace's consumer groups.
const (
	LeaderGroup   = "leader"
	WorkGroup     = "work"
	ArchiveGroup  = "archive"
	FailuresGroup = "failures"
	LedgerGroup   = "ledger"
)

// TopicSpec is one of the replayer's own topics.
type TopicSpec struct {
	Name       string
	Partitions int
	// IsExact forbids more than Partitions.
	IsExact bool
	Configs map[string]string
}

// ownTopicLimit is the max.message.bytes of the replayer's own topics.
const ownTopicLimit = 1 << 20

// ListTopicSpecs returns a deployment's own topics.
func ListTopicSpecs(settings *config.Settings) []TopicSpec {
	formatMilliseconds := func(d time.Duration) string { return strconv.FormatInt(d.Milliseconds(), 10) }
	deleteAfter := func(after time.Duration) map[string]string {
		return map[string]string{"cleanup.policy": "delete", "retention.ms": formatMilliseconds(after), "retention.bytes": "-1", "segment.ms": formatMilliseconds(24 * time.Hour)}
	}
	// The active segment is never compacted, and every reader reads all of it.
	compacted := map[string]string{"cleanup.policy": "compact", "segment.bytes": strconv.Itoa(2 << 20), "segment.ms": formatMilliseconds(time.Hour),
		"min.cleanable.dirty.ratio": "0.1", "delete.retention.ms": formatMilliseconds(defaultTombstoneRetention)}
	const week = 7 * 24 * time.Hour
	name := settings.Namespace.Name
	return []TopicSpec{
		{name(ControlTopic), 1, true, deleteAfter(week)},
		{name(StateTopic), int(FirstSlicePartition) + settings.Slices, false, compacted},
		{name(PlansTopic), 1, false, compacted},
		{name(RejectsTopic), 1, false, deleteAfter(time.Duration(settings.RunRetention))},
		{name(WorkTopic), settings.Slices, false, deleteAfter(week)},
		{name(FailuresTopic), 1, false, deleteAfter(week)},
		{name(LedgerTopic), 1, false, deleteAfter(2 * week)}, // a settlement must outlast the reports that it covers
	}
}

// EnsureTopics creates the topics that are missing, adds the partitions that are
// missing if grow is set, and checks the topics that were there.
func EnsureTopics(ctx context.Context, cluster *kafka.Cluster, settings *config.Settings, grow bool) error {
	var group errgroup.Group
	for _, spec := range ListTopicSpecs(settings) {
		group.Go(func() error { return spec.ensure(ctx, cluster, grow) })
	}
	return group.Wait()
}

func (t TopicSpec) ensure(ctx context.Context, cluster *kafka.Cluster, grow bool) error {
	topic, err := cluster.DescribeTopic(ctx, t.Name)
	switch {
	case kafka.IsUnknownTopic(err):
		if err := t.create(ctx, cluster, cluster.Admin.CreateTopics); err != nil {
			return err
		}
		return cluster.WaitForPartitions(ctx, t.Name, 1) // a concurrent creator may have requested fewer
	case err != nil:
		return err
	}
	if err := t.Check(ctx, cluster, topic); err != nil {
		return err
	}
	if !grow || topic.Partitions >= t.Partitions {
		return nil
	}
	grown, err := cluster.Admin.UpdatePartitions(ctx, t.Partitions, t.Name)
	if err == nil && !errors.Is(grown.Error(), kerr.InvalidPartitions) { // another replica added them first
		err = grown.Error()
	}
	if err != nil {
		return kafka.WrapError(err, "Alter", "topic", t.Name)
	}
	return cluster.WaitForPartitions(ctx, t.Name, t.Partitions)
}

// ValidateCreation returns the error that creating the topic would return.
func (t TopicSpec) ValidateCreation(ctx context.Context, cluster *kafka.Cluster) error {
	return t.create(ctx, cluster, cluster.Admin.ValidateCreateTopics)
}

type topicCreator func(context.Context, int32, int16, map[string]*string, ...string) (kadm.CreateTopicResponses, error)

// optionalConfigs are the settings that a topic does not need, the most useful first. Hosted
// clusters fix or bound some of them, and refuse a topic that names those.
var optionalConfigs = []string{
	"min.insync.replicas", "unclean.leader.election.enable", "delete.retention.ms", "segment.bytes", "segment.ms", "min.cleanable.dirty.ratio",
}

func isConfigRefusal(err error) bool {
	return errors.Is(err, kerr.PolicyViolation) || errors.Is(err, kerr.InvalidConfig)
}

// create requests fewer replicas or settings after each refusal. It starts with three replicas even
// if fewer brokers are up, because a broker that is down can be assigned a replica.
func (t TopicSpec) create(ctx context.Context, cluster *kafka.Cluster, request topicCreator) error {
	metadata, err := cluster.Admin.BrokerMetadata(ctx)
	if err != nil {
		return err
	}
	replicas := 3
	var omitted []string
	for {
		created, err := request(ctx, int32(t.Partitions), int16(replicas), t.buildConfigs(replicas, omitted), t.Name)
		response := created[t.Name]
		switch {
		case errors.Is(response.Err, kerr.TopicAlreadyExists):
			return nil
		case errors.Is(response.Err, kerr.InvalidReplicationFactor) && replicas > max(1, len(metadata.Brokers)):
			replicas--
		case isConfigRefusal(response.Err) && len(omitted) < len(optionalConfigs):
			omitted, err = t.findRefusedConfigs(ctx, cluster, replicas, omitted)
			if err != nil {
				return err
			}
		case isConfigRefusal(response.Err):
			return config.Invalid("topic "+t.Name, "the brokers refuse to create it: %s", cmp.Or(response.ErrMessage, response.Err.Error()))
		default:
			return kafka.WrapError(cmp.Or(err, response.Err), "Create", "topic", t.Name)
		}
	}
}

// findRefusedConfigs adds the optional settings one at a time to a validate-only request. It returns knownRefused
// and the others that the brokers refuse, or all optional settings if they refuse no other.
func (t TopicSpec) findRefusedConfigs(ctx context.Context, cluster *kafka.Cluster, replicas int, knownRefused []string) ([]string, error) {
	refused := slices.Clone(knownRefused)
	for i, key := range optionalConfigs {
		if slices.Contains(refused, key) {
			continue
		}
		configs := t.buildConfigs(replicas, slices.Concat(refused, optionalConfigs[i+1:]))
		validated, err := cluster.Admin.ValidateCreateTopics(ctx, int32(t.Partitions), int16(replicas), configs, t.Name)
		if err != nil {
			return nil, kafka.WrapError(err, "Create", "topic", t.Name)
		}
		if isConfigRefusal(validated[t.Name].Err) {
			refused = append(refused, key)
		}
	}
	if len(refused) == len(knownRefused) {
		return optionalConfigs, nil
	}
	return refused, nil
}

func (t TopicSpec) buildConfigs(replicas int, omitted []string) map[string]*string {
	configs := map[string]*string{
		"max.message.bytes":   new(strconv.Itoa(ownTopicLimit)),
		"min.insync.replicas": new(strconv.Itoa(max(1, replicas-1))),
		// Some clusters allow this by default. It could lose committed checkpoints and commands.
		"unclean.leader.election.enable": new("false"),
	}
	for key, value := range t.Configs {
		configs[key] = &value
	}
	for _, key := range omitted {
		delete(configs, key)
	}
	return configs
}

// Check returns a [*config.Error] if the topic's settings would lose commands or state.
func (t TopicSpec) Check(ctx context.Context, cluster *kafka.Cluster, topic kafka.Topic) error {
	configs, err := cluster.DescribeConfigs(ctx, t.Name)
	if err != nil {
		return err
	}
	limit, _ := strconv.Atoi(configs["max.message.bytes"]) // zero if it is not reported
	var problem string
	policy := t.Configs["cleanup.policy"]
	switch {
	case t.IsExact && topic.Partitions != t.Partitions:
		problem = fmt.Sprintf("has %d partitions and must have exactly %d; delete it and let replayd create it", topic.Partitions, t.Partitions)
	case policy == "compact" && t.Partitions > 1 && topic.Partitions < int(FirstSlicePartition):
		problem = fmt.Sprintf("has %d partitions; raise that to %d", topic.Partitions, t.Partitions)
	case configs["cleanup.policy"] != policy:
		problem = fmt.Sprintf("has cleanup.policy=%s, which would lose records; set it to %s alone", configs["cleanup.policy"], policy)
	case limit > 0 && limit < kafka.OwnBatchLimit:
		problem = fmt.Sprintf("has max.message.bytes=%d; raise that to %d", limit, ownTopicLimit)
	default:
		return nil
	}
	return config.Invalid("topic "+t.Name, "%s", problem)
}

// FormatArchiveGroup returns the suffix of the group that archives one of archive.topics, or ingest.topic if topic is empty.
func FormatArchiveGroup(topic string) string {
	if topic == "" {
		return ArchiveGroup
	}
	return ArchiveGroup + "." + topic
}
