package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// OpenTransaction identifies one transaction that is neither committed nor aborted. Two values are equal only for the same transaction.
type OpenTransaction struct {
	TransactionalID string
	// Timeout is the transaction timeout that the producer set.
	Timeout time.Duration

	producerID     int64
	producerEpoch  int16
	startTimestamp int64
}

// ListOpenTransactions returns the open transactions of transactionalIDs. It omits one that has ended and waits for its markers,
// which no request can hasten. With an error, it returns the transactions of the coordinators that responded.
//
// It needs Describe on each id, which Write implies. A ListTransactions request would go to every broker,
// and make the authorizer log a denial for each transaction of another user.
func (c *Cluster) ListOpenTransactions(ctx context.Context, transactionalIDs []string) (open []OpenTransaction, err error) {
	request := kmsg.NewPtrDescribeTransactionsRequest()
	request.TransactionalIDs = transactionalIDs
	for _, shard := range c.client.RequestSharded(ctx, request) {
		if shard.Err != nil {
			err = cmp.Or(err, WrapError(shard.Err, "Describe", "transactional id", transactionalIDs[0]))
			continue
		}
		for _, described := range shard.Resp.(*kmsg.DescribeTransactionsResponse).TransactionStates {
			if described.ErrorCode != kerr.TransactionalIDNotFound.Code {
				err = cmp.Or(err, WrapError(kerr.ErrorForCode(described.ErrorCode), "Describe", "transactional id", described.TransactionalID))
			}
			if described.State != "Ongoing" {
				continue
			}
			open = append(open, OpenTransaction{
				TransactionalID: described.TransactionalID,
				Timeout:         time.Duration(described.TimeoutMillis) * time.Millisecond,
				producerID:      described.ProducerID,
				producerEpoch:   described.ProducerEpoch,
				startTimestamp:  described.StartTimestamp,
			})
		}
	}
	if err != nil && c.lacksRequest(ctx, kmsg.DescribeTransactions) {
		return open, fmt.Errorf("the brokers do not support DescribeTransactions, which needs Kafka 3.0: %w", kerr.UnsupportedVersion)
	}
	return open, err
}

// lacksRequest reports whether a broker responds, and supports no version of the request. The client's error for that has no type.
func (c *Cluster) lacksRequest(ctx context.Context, key kmsg.Key) bool {
	versions, err := kmsg.NewPtrApiVersionsRequest().RequestWith(ctx, c.client)
	if err != nil || versions.ErrorCode != 0 {
		return false
	}
	return !slices.ContainsFunc(versions.ApiKeys, func(supported kmsg.ApiVersionsResponseApiKey) bool { return supported.ApiKey == key.Int16() })
}

// AbortTransaction fences the producer of transaction. The coordinator aborts whichever transaction the id has open,
// and leaves an idle producer with a later epoch alone. [Fence] would retry, and so also fence a producer that has reconnected.
func (c *Cluster) AbortTransaction(ctx context.Context, transaction OpenTransaction) error {
	request := kmsg.NewPtrInitProducerIDRequest()
	request.TransactionalID = &transaction.TransactionalID
	request.TransactionTimeoutMillis = int32(transaction.Timeout.Milliseconds())
	request.ProducerID = transaction.producerID
	request.ProducerEpoch = transaction.producerEpoch
	response, err := request.RequestWith(ctx, c.client)
	if err == nil {
		err = kerr.ErrorForCode(response.ErrorCode)
	}
	isAborting := errors.Is(err, kerr.ConcurrentTransactions)
	if isAborting || IsFenced(err) {
		return nil
	}
	return WrapError(err, "Write", "transactional id", transaction.TransactionalID)
}
