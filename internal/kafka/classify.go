package kafka

import (
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/internal/retry"
)

var permanentErrors = []error{
	kerr.MessageTooLarge, kerr.RecordListTooLarge, kerr.InvalidRecord, kerr.InvalidTopicException, kerr.InvalidTimestamp,
	kerr.InvalidTransactionTimeout, kerr.UnsupportedVersion, kerr.UnsupportedCompressionType, kerr.PolicyViolation,
}

// IsPermanent reports whether a request that failed with err will fail again.
func IsPermanent(err error) bool {
	if IsAuthorizationError(err) || IsUnknownTopic(err) || errors.As(err, new(*config.Error)) {
		return true
	}
	return slices.ContainsFunc(permanentErrors, func(permanent error) bool { return errors.Is(err, permanent) })
}

// IsFatal reports whether err shows that the service's settings, credentials or ACLs are wrong.
func IsFatal(err error) bool {
	return IsAuthorizationError(err) || errors.As(err, new(*config.Error)) || errors.Is(err, kerr.SaslAuthenticationFailed)
}

// IsFenced reports whether err means that the producer's epoch is obsolete. That follows
// both the connection of another producer and the abort of an expired transaction.
func IsFenced(err error) bool {
	return errors.Is(err, kerr.ProducerFenced) || errors.Is(err, kerr.InvalidProducerEpoch)
}

// ClassifyError marks an error from Kafka as retryable unless it is permanent.
func ClassifyError(err error) error {
	if IsPermanent(err) {
		return err
	}
	return retry.MarkRetryable(err)
}
