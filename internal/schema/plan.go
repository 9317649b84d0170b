package schema

// Plan holds the decisions that every attempt at a run shares, and summarizes its object list.
type Plan struct {
	ObjectCount int   `json:"objects"`
	Size        int64 `json:"size"`
	// The object list is in ChunkCount records of the plans topic, at or after ListOffset.
	ChunkCount int   `json:"chunks,omitempty"`
	ListOffset int64 `json:"list_from,omitempty"`
	// SliceCount is the number of slices of a shared run, or zero.
	SliceCount int `json:"slices,omitempty"`
	// MaxRecordBytes is the sink's max.message.bytes at planning.
	MaxRecordBytes int `json:"record_limit,omitempty"`
	// RequiresKey is set if the sink's topic was compacted at planning.
	RequiresKey bool      `json:"requires_key,omitempty"`
	Producing   Producing `json:"producing,omitzero"`
	// RejectsOffset is the end offset of the rejects topic at planning.
	RejectsOffset int64 `json:"rejects_from,omitempty"`
	// SinkOffsets holds the end offsets of the sink's topic at planning, by partition. It is nil if they are unknown.
	SinkOffsets map[int32]int64 `json:"sink_from,omitempty"`

	// FailedEventCount is the number of events that scopes.failed selects.
	FailedEventCount int `json:"failures,omitempty"`
	// FailureLogEnd holds the end offsets of the failure log at planning, by topic id and partition.
	FailureLogEnd map[string]int64 `json:"failures_cut,omitempty"`
	// SelectsPending excludes the failures that were settled before LedgerEnd, the end offsets of the redelivery ledger at planning.
	SelectsPending bool             `json:"pending_only,omitempty"`
	LedgerEnd      map[string]int64 `json:"ledger_end,omitempty"`
	// Verification is set if the run waits for verify.group after its last commit.
	Verification *VerificationStart `json:"verify,omitempty"`

	// ScopeMatches is the initial [Progress.ScopeMatches], with what the pruned objects match. It is nil if there are none.
	ScopeMatches *ScopeMatches `json:"scope_matches,omitempty"`

	ColdObjects Examples      `json:"cold,omitzero"`
	Gaps        Examples      `json:"gaps,omitzero"`
	Ranges      []OffsetRange `json:"ranges,omitempty"`
}

// HasNoPendingFailure reports whether the plan is that of a failed-only run with nothing to send.
func (p *Plan) HasNoPendingFailure() bool { return p.SelectsPending && p.FailedEventCount == 0 }

// OffsetRange is the part of a partition that a run reads. Both ends are inclusive, so an empty range has To < From.
type OffsetRange struct {
	Partition int32 `json:"partition"`
	From      int64 `json:"from"`
	To        int64 `json:"to"`
}
