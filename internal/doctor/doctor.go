// Package doctor checks that a user can fulfil a role in a deployment. It sends no event and creates no topic;
// its only write is a probe object in the archive, which it deletes.
package doctor

import (
	"context"
	"log/slog"
	"time"

	"filippo.io/age"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/control/admission"
	"github.com/eventreplay/replay/control/sinks"
	"github.com/eventreplay/replay/control/state"
	"github.com/eventreplay/replay/internal/kafka"
	"github.com/eventreplay/replay/internal/store"
)

const checkTimeout = 20 * time.Second

// CheckResult is the result of one check. The detail of a failure says how to fix it.
type CheckResult struct {
	Check  string `json:"check"`
	OK     bool   `json:"ok"`
	Detail string `json:"detail"`
}

// Doctor holds what the checks use.
type Doctor struct {
	Settings *config.Settings
	Cluster  *kafka.Cluster
	Sinks    *sinks.Registry
	Observer store.Observer
	Logger   *slog.Logger
	// Secret and Identity resolve the credentials of HTTP sinks. Each may be nil.
	Secret   *config.Secret
	Identity *age.HybridIdentity
}

// RunChecks checks what role needs, and that source can be listed if it is not nil.
func (d *Doctor) RunChecks(ctx context.Context, role Role, source *config.SourceConfig) (results []CheckResult) {
	if role == ServiceRole {
		results = d.checkServiceFiles(ctx)
		results = append(results, d.checkHTTPSinks(ctx)...)
	}
	if source != nil {
		results = append(results, runCheck(ctx, "source", func(ctx context.Context) (string, error) { return d.checkSource(ctx, source) }))
	}
	brokers := runCheck(ctx, "brokers", func(ctx context.Context) (string, error) { return "the brokers answer", d.Cluster.Ping(ctx) })
	results = append(results, brokers)
	if !brokers.OK {
		return results
	}
	results = append(results, d.checkPermissions(ctx, role)...)
	if role == ServiceRole {
		results = append(results, d.checkServiceTopics(ctx)...)
	}
	return results
}

// runCheck reports the error of check, or else its detail.
func runCheck(ctx context.Context, name string, check func(context.Context) (detail string, err error)) CheckResult {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	detail, err := check(ctx)
	if err != nil {
		detail = err.Error()
	}
	return CheckResult{Check: name, OK: err == nil, Detail: detail}
}

func (d *Doctor) checkServiceFiles(ctx context.Context) []CheckResult {
	results := []CheckResult{
		runCheck(ctx, "sink chains", func(context.Context) (string, error) {
			return "every where and transform compiles", admission.ValidateSinks(d.Settings)
		}),
		runCheck(ctx, "scratch folder", d.checkScratchDir),
	}
	if len(d.Settings.Suppress) > 0 {
		results = append(results, runCheck(ctx, "suppress lists", d.checkSuppressionLists))
	}
	if d.Settings.Archive.URL != "" {
		results = append(results, runCheck(ctx, "archive", d.checkArchive))
	}
	return results
}

func (d *Doctor) checkServiceTopics(ctx context.Context) []CheckResult {
	results := []CheckResult{runCheck(ctx, "transactions", d.checkTransactions)}
	for _, topic := range state.ListTopicSpecs(d.Settings) {
		results = append(results, runCheck(ctx, "topic "+topic.Name, func(ctx context.Context) (string, error) { return d.checkOwnTopic(ctx, topic) }))
	}
	for _, topic := range d.Settings.Archive.ListTopicNames() {
		results = append(results, runCheck(ctx, "archived topic "+topic, func(ctx context.Context) (string, error) { return d.checkArchivedTopic(ctx, topic) }))
	}
	for _, name := range d.Settings.SinkNames() {
		sink, _ := d.Settings.Sink(name) // it exists
		if !sink.HTTP.IsSet() && d.Sinks.GetCapabilities(&config.Spec{Sink: name}, sink).NeedsKafka {
			results = append(results, runCheck(ctx, "sink "+name, func(ctx context.Context) (string, error) { return d.checkPartitioning(ctx, name, sink) }))
		}
		if sink.Protect.Group != "" {
			results = append(results, runCheck(ctx, "protect of "+name, func(ctx context.Context) (string, error) { return d.checkProtect(ctx, sink) }))
		}
	}
	return results
}
