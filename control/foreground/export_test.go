package foreground

import (
	"bytes"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/control/command"
	"github.com/eventreplay/replay/control/sinks"
	"github.com/eventreplay/replay/control/state"
	"github.com/eventreplay/replay/internal/kafka"
	"github.com/eventreplay/replay/internal/kafka/kafkatest"
	"github.com/eventreplay/replay/internal/metrics"
	"github.com/eventreplay/replay/internal/schema"
)

func allowOnTopic(topic string, operation kmsg.ACLOperation) kfake.ACL {
	return kfake.ACL{Resource: kmsg.ACLResourceTypeTopic, Name: topic, Pattern: kmsg.ACLResourcePatternTypeLiteral, Operation: operation, Allow: true}
}

func TestExportRecorder_UsesControlTopicOrWarnsWithoutStateACL(t *testing.T) {
	const password = "test"
	readState := allowOnTopic("replay.state", kmsg.ACLOperationRead)
	ctx, broker := kafkatest.Start(t, kfake.SeedTopics(1, "replay.state", "replay.control"), kfake.EnableSASL(), kfake.EnableACLs(),
		kfake.Superuser(config.Plain, "service", password),
		kfake.User(config.Plain, "admin", password, readState, allowOnTopic("replay.control", kmsg.ACLOperationWrite)),
		kfake.User(config.Plain, "viewer", password, readState))
	newRunner := func(user string, log *bytes.Buffer) *Runner {
		settings := config.Defaults()
		settings.Kafka.Brokers = broker.Fake.ListenAddrs()
		settings.Kafka.SASL = config.SASL{Mechanism: config.Plain, Username: user, Password: password}
		cluster, err := kafka.New(settings.Kafka)
		kafkatest.RequireNoError(t, err)
		t.Cleanup(cluster.Close)
		return &Runner{
			Settings:    settings,
			Cluster:     cluster,
			Sinks:       &sinks.Registry{Settings: settings, Metrics: metrics.New(nil, "")},
			Logger:      slog.New(slog.NewTextHandler(log, nil)),
			Attribution: schema.Attribution{Sender: command.IdentifySender(cluster)},
		}
	}
	recordExport := func(user string) (logged string) {
		var log bytes.Buffer
		spec := new(config.Spec)
		spec.SourceConfig.Source.Kafka = &config.KafkaSource{Topic: kafkatest.Topic}
		run := schema.NewRun("export-"+user, schema.Foreground, spec, time.Now())
		finish := newRunner(user, &log).startExportRecorder(ctx, state.NewView(), run, run.CreatedAt)
		finish(nil)
		return log.String()
	}

	if logged := recordExport("viewer"); !strings.Contains(logged, "lacks permission Write on topic replay.control") {
		t.Errorf("the viewer's export logged %q, expected the missing ACL", logged)
	}
	if logged := recordExport("admin"); logged != "" {
		t.Errorf("the admin's export logged %q, expected nothing", logged)
	}
	var last command.Received
	commands := command.Topic{Cluster: newRunner("service", new(bytes.Buffer)).Cluster, Name: "replay.control"}
	for received, err := range commands.ReadToEnd(ctx, 0) {
		kafkatest.RequireNoError(t, err)
		last = received
	}
	if last.Export == nil || last.Export.RunID != "export-admin" || last.Export.Sender.Principal != "admin" || !last.Export.State.IsEnded() {
		t.Errorf("the last command has the export %+v, expected the admin's final record", last.Export)
	}
}
