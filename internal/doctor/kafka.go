package doctor

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/control/state"
	"github.com/eventreplay/replay/internal/kafka"
	"github.com/eventreplay/replay/producer/ratelimit"
)

// checkPermissions returns a result for each topic or group on which the user lacks permissions, or else one for all.
func (d *Doctor) checkPermissions(ctx context.Context, role Role) (results []CheckResult) {
	const name = "rights"
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	for _, permissions := range role.listPermissions(d.Settings) {
		if err := d.Cluster.CheckPermissions(ctx, permissions); err != nil {
			results = append(results, CheckResult{Check: name, Detail: err.Error()})
		}
	}
	if results == nil {
		return []CheckResult{{Check: name, OK: true, Detail: "no permission that the role " + string(role) + " needs is denied"}}
	}
	return results
}

func (d *Doctor) checkProtect(ctx context.Context, sink config.Sink) (string, error) {
	group := sink.Protect.Group
	lag, hasCommitted, err := ratelimit.FetchGroupLag(ctx, d.Cluster, group, sink.Topic)
	if err == nil && !hasCommitted {
		err = fmt.Errorf("group %s has committed nothing on topic %s, so a replay would stop at maxLag; name the live consumers' group", group, sink.Topic)
	}
	return fmt.Sprintf("group %s lags by %d", group, lag), err
}

func (d *Doctor) checkTransactions(ctx context.Context) (string, error) {
	namespace := d.Settings.Namespace
	id := namespace.Name("doctor")
	client, err := d.Cluster.NewClient(kgo.TransactionalID(id), kgo.TransactionTimeout(d.Cluster.SessionTimeout()))
	if err != nil {
		return "", err
	}
	defer client.Close()
	err = kafka.Fence(ctx, client, id)
	switch {
	case kafka.IsAuthorizationError(err):
		return "", fmt.Errorf("%w; %s", err, d.Cluster.FormatGrantHint("transactional-id", namespace.Name("*"), "Write"))
	case err != nil && !kafka.IsPermanent(err):
		return "", fmt.Errorf("%w; check that transaction.state.log.replication.factor is at most the number of brokers", err)
	}
	return "transactions are available", err
}

func (d *Doctor) checkOwnTopic(ctx context.Context, spec state.TopicSpec) (string, error) {
	topic, err := d.Cluster.DescribeTopic(ctx, spec.Name)
	if err == nil {
		if err := spec.Check(ctx, d.Cluster, topic); err != nil {
			return "", err
		}
		return "the topic's settings are safe", d.checkDurability(ctx, spec)
	}
	if !kafka.IsUnknownTopic(err) {
		return "", err
	}
	err = spec.ValidateCreation(ctx, d.Cluster)
	if kafka.IsAuthorizationError(err) {
		err = fmt.Errorf("%w; %s", err, d.Cluster.FormatGrantHint("topic", spec.Name, "Create"))
	}
	return "the topic will be created on first use", err
}

// minRetention is the shortest retention.ms that outlasts an ordinary outage of the service.
const minRetention = 24 * time.Hour

// checkDurability finds the settings that lose records only during an outage. The service starts despite them.
func (d *Doctor) checkDurability(ctx context.Context, spec state.TopicSpec) error {
	configs, err := d.Cluster.DescribeConfigs(ctx, spec.Name)
	if err != nil {
		return err
	}
	if configs["unclean.leader.election.enable"] == "true" {
		return fmt.Errorf("topic %s has unclean.leader.election.enable=true, which can lose committed records; set it to false", spec.Name)
	}
	expectedMillis, _ := strconv.ParseInt(spec.Configs["retention.ms"], 10, 64) // zero for a compacted topic
	actualMillis, err := strconv.ParseInt(configs["retention.ms"], 10, 64)
	isLimited := err == nil && actualMillis >= 0
	if isLimited && actualMillis < min(expectedMillis, minRetention.Milliseconds()) {
		return fmt.Errorf("topic %s has retention.ms=%d, which can delete records before they are read; set it to %d", spec.Name, actualMillis, expectedMillis)
	}
	return nil
}
