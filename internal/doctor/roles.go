package doctor

import (
	"slices"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/control/state"
	"github.com/eventreplay/replay/internal/kafka"
)

// Role is what a Kafka user does in a deployment. docs/security.md gives the ACLs of each.
type Role string

// The roles.
const (
	ServiceRole Role = "service"
	AdminRole   Role = "admin"
	ViewerRole  Role = "viewer"
)

// Roles lists all roles.
var Roles = []Role{ServiceRole, AdminRole, ViewerRole}

func onTopic(name string, operations ...kafka.Operation) kafka.Permissions {
	return kafka.Permissions{Topic: name, Operations: operations}
}

func onGroup(name string, operations ...kafka.Operation) kafka.Permissions {
	return kafka.Permissions{Group: name, Operations: operations}
}

// listPermissions returns what the role always needs on topics and groups, under these settings.
func (r Role) listPermissions(settings *config.Settings) []kafka.Permissions {
	if r == ServiceRole {
		return listServicePermissions(settings)
	}
	namespace := settings.Namespace
	permissions := []kafka.Permissions{onTopic(namespace.Name(state.StateTopic), kafka.OpRead)}
	if r == AdminRole {
		permissions = append(permissions,
			onTopic(namespace.Name(state.ControlTopic), kafka.OpWrite),
			onTopic(namespace.Name(state.RejectsTopic), kafka.OpRead),
			onTopic(namespace.Name(state.FailuresTopic), kafka.OpRead, kafka.OpWrite),
			onTopic(namespace.Name(state.LedgerTopic), kafka.OpRead, kafka.OpWrite))
	}
	return permissions
}

func listServicePermissions(settings *config.Settings) (permissions []kafka.Permissions) {
	for _, topic := range state.ListTopicSpecs(settings) {
		permissions = append(permissions, onTopic(topic.Name, kafka.OpRead, kafka.OpWrite, kafka.OpDescribeConfigs))
	}
	groups := []string{state.LeaderGroup, state.WorkGroup}
	sourceTopics := slices.Clone(settings.Sources.Topics)
	if settings.Archive.URL != "" {
		groups = append(groups, state.ArchiveGroup, state.FailuresGroup, state.LedgerGroup)
		sourceTopics = append(sourceTopics, settings.Ingest.Topic)
		for _, topic := range settings.Archive.ListTopicNames() {
			groups = append(groups, state.FormatArchiveGroup(topic))
			sourceTopics = append(sourceTopics, topic)
		}
	}
	for _, suffix := range groups {
		permissions = append(permissions, onGroup(settings.Namespace.Name(suffix), kafka.OpRead))
	}
	for _, topic := range sourceTopics {
		permissions = append(permissions, onTopic(topic, kafka.OpRead))
	}
	for _, name := range settings.SinkNames() {
		sink, _ := settings.Sink(name) // it exists
		if sink.Topic != "" {
			operations := []kafka.Operation{kafka.OpWrite, kafka.OpDescribeConfigs}
			samplesTopic := sink.Partitioner == config.AutoPartitioner || settings.Kafka.Compression == config.AutoCompression
			if samplesTopic && !slices.Contains(sourceTopics, sink.Topic) {
				operations = append(operations, kafka.OpRead)
			}
			permissions = append(permissions, onTopic(sink.Topic, operations...))
		}
		if sink.Protect.Group != "" {
			permissions = append(permissions, onGroup(sink.Protect.Group, kafka.OpDescribe))
		}
	}
	return permissions
}
