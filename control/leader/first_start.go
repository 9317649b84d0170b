package leader

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/control/state"
	"github.com/eventreplay/replay/internal/kafka"
)

// checkFirstStart distinguishes a new deployment from one that has lost its state.
func (c *Candidate) checkFirstStart(ctx context.Context, controlTopicID string) error {
	evidence, err := c.describeEarlierLeader(ctx, controlTopicID)
	if err != nil || evidence == "" {
		return err
	}
	name := c.Settings.Namespace.Name
	return config.Invalid("topic "+name(state.StateTopic), "is empty, but %s, which would run again; restore the topic, or to start again, delete topics %s and %s, and group %s",
		evidence, name(state.ControlTopic), name(state.PlansTopic), name(state.LeaderGroup))
}

// describeEarlierLeader says what shows that a leader has applied the control topic's commands, or returns "".
func (c *Candidate) describeEarlierLeader(ctx context.Context, controlTopicID string) (string, error) {
	cluster := c.Writers.Cluster
	namespace := c.Settings.Namespace
	group := namespace.Name(state.LeaderGroup)
	controlTopic := namespace.Name(state.ControlTopic)
	offsets, err := cluster.Admin.FetchOffsets(ctx, group)
	if offset, ok := offsets.Lookup(controlTopic, 0); ok && offset.At > 0 {
		return fmt.Sprintf("group %s has acted on %d commands", group, offset.At), nil
	}
	if err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return "", kafka.WrapError(err, "Describe", "group", group)
	}
	ranges, err := cluster.ListRanges(ctx, controlTopic, kafka.LogEnd)
	if err != nil || ranges[0].From == ranges[0].To {
		return "", err
	}
	hasMarker, err := state.HasMarker(ctx, cluster, namespace, controlTopicID)
	if !hasMarker {
		return "", err
	}
	return fmt.Sprintf("topic %s shows that a leader has acted on the commands in topic %s", namespace.Name(state.PlansTopic), controlTopic), nil
}
