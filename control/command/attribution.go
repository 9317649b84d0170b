package command

import (
	"os"
	"os/user"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eventreplay/replay/internal/kafka"
	"github.com/eventreplay/replay/internal/schema"
	"github.com/eventreplay/replay/internal/text"
)

// The headers that hold a [schema.Attribution] as text. A service that does not know a header ignores it.
const (
	principalHeader = "replay-principal"
	userHeader      = "replay-user"
	hostHeader      = "replay-host"
	reasonHeader    = "replay-reason"
)

// maxErrorBytes limits [schema.HistoryEntry.Error].
const maxErrorBytes = 300

// IdentifySender returns the identity of this process, as a client of cluster.
func IdentifySender(cluster *kafka.Cluster) schema.Sender {
	sender := schema.Sender{Principal: cluster.FindPrincipal(), User: "uid " + strconv.Itoa(os.Getuid())}
	sender.Host, _ = os.Hostname() // the host is optional
	if current, err := user.Current(); err == nil {
		sender.User = current.Username
	}
	return sender
}

func encodeAttribution(attribution schema.Attribution) (headers []kgo.RecordHeader) {
	addHeader := func(name, value string) {
		if value != "" {
			headers = append(headers, kgo.RecordHeader{Key: name, Value: []byte(value)})
		}
	}
	addHeader(principalHeader, attribution.Sender.Principal)
	addHeader(userHeader, attribution.Sender.User)
	addHeader(hostHeader, attribution.Sender.Host)
	addHeader(reasonHeader, attribution.Reason)
	return headers
}

// decodeAttribution truncates values that are too long, so that a header never causes a refusal.
func decodeAttribution(record *kgo.Record) schema.Attribution {
	getHeader := func(name string, maxBytes int) string {
		value := strings.ToValidUTF8(string(kafka.FindHeader(record, name)), "\uFFFD")
		return text.Truncate(value, maxBytes)
	}
	return schema.Attribution{
		Sender: schema.Sender{
			Principal: getHeader(principalHeader, schema.MaxSenderNameBytes),
			User:      getHeader(userHeader, schema.MaxSenderNameBytes),
			Host:      getHeader(hostHeader, schema.MaxSenderNameBytes),
		},
		Reason: getHeader(reasonHeader, schema.MaxReasonBytes),
	}
}

// ToHistoryEntry returns the stored form of a valid command from the topic with topicID. refusal may be nil.
func (r Received) ToHistoryEntry(topicID string, refusal error) schema.HistoryEntry {
	entry := schema.HistoryEntry{
		At:          r.PublishedAt,
		Command:     string(r.Type),
		Attribution: r.Attribution,
		Rate:        r.Rate,
		Position:    &schema.ControlPosition{TopicID: topicID, Offset: r.Offset},
	}
	if refusal != nil {
		entry.Error = text.Truncate(refusal.Error(), maxErrorBytes)
	}
	return entry
}
