package record

// Outcome is the counter that an event is counted in.
type Outcome uint8

// The outcomes.
const (
	Delivered Outcome = iota
	Filtered
	Suppressed
	Duplicate
	Rejected
)

func (o Outcome) String() string {
	return [...]string{"delivered", "filtered", "suppressed", "duplicate", "rejected"}[o]
}

// Decision is an outcome together with its reason.
type Decision uint8

// The decisions, grouped by outcome.
const (
	Accepted Decision = iota
	SuppressedUser
	DuplicateID

	OtherWriteKey
	OtherEvent
	ExcludedEvent
	OutsideTimeRange
	OtherUser
	OtherMessage
	NotInFailureSet
	WhereFalse
	SinkWhereFalse
	EarlierReplay
	Tombstone

	InvalidJSON
	NotAnObject
	MissingField
	InvalidTime
	TooLarge
	ExpressionError
	SinkRefused

	// DecisionCount is the number of decisions.
	DecisionCount
)

var reasons = [DecisionCount]string{
	OtherWriteKey: "write_key", OtherEvent: "event", ExcludedEvent: "excluded_event", OutsideTimeRange: "time_range",
	OtherUser: "user_id", OtherMessage: "message_id",
	NotInFailureSet: "not_failed", WhereFalse: "where", SinkWhereFalse: "sink_where", EarlierReplay: "earlier_replay",
	Tombstone:   "tombstone",
	InvalidJSON: "invalid_json", NotAnObject: "not_an_object", MissingField: "missing_field", InvalidTime: "bad_time",
	TooLarge: "too_large", ExpressionError: "expression_error", SinkRefused: "sink_refused",
}

// Reason returns the reason string of a filtered or rejected event, and "" for any other.
func (d Decision) Reason() string { return reasons[d] }

// Outcome returns the outcome that d belongs to.
func (d Decision) Outcome() Outcome {
	switch {
	case d == Accepted:
		return Delivered
	case d == SuppressedUser:
		return Suppressed
	case d == DuplicateID:
		return Duplicate
	case d < InvalidJSON:
		return Filtered
	}
	return Rejected
}

// ParseFilterReason is the inverse of [Decision.Reason] for filtered events. It returns [WhereFalse] for any other reason.
func ParseFilterReason(reason string) Decision {
	for decision := range DecisionCount {
		if decision.Outcome() == Filtered && decision.Reason() == reason {
			return decision
		}
	}
	return WhereFalse
}
