package kafka

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eventreplay/replay/config"
)

// Fence initializes client's producer id, which fences the previous owner of transactionalID and ends its open transaction.
func Fence(ctx context.Context, client *kgo.Client, transactionalID string) error {
	producerID, _, err := client.ProducerID(ctx)
	if err == nil && producerID < 0 {
		return config.Invalid("kafka.brokers", "these brokers do not support transactions")
	}
	if errors.Is(err, kerr.InvalidTransactionTimeout) {
		return config.Invalid("kafka.sessionTimeout", "the value is also the longest transaction timeout, and exceeds the brokers' transaction.max.timeout.ms")
	}
	return WrapError(err, "Write", "transactional id", transactionalID)
}
