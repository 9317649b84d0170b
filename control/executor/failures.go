package executor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/filter"
	"github.com/eventreplay/replay/internal/catalog/summary"
	"github.com/eventreplay/replay/internal/failurelog"
	"github.com/eventreplay/replay/internal/ledger"
	"github.com/eventreplay/replay/internal/lists"
	"github.com/eventreplay/replay/internal/pipeline"
	"github.com/eventreplay/replay/internal/record"
	"github.com/eventreplay/replay/internal/schema"
	"github.com/eventreplay/replay/internal/text"
	"github.com/eventreplay/replay/producer"
)

// maxMalformedInError limits the malformed reports that an error names.
const maxMalformedInError = 3

// failedEvents is what a failed-only run selects.
type failedEvents struct {
	set    filter.FailedEventSet
	bounds failurelog.FailureBounds
	// stillPending is the part of set that no other run or dismissal has settled since the plan. It is nil if that is all of it.
	stillPending *filter.FailedEventSet
	// hasSettledReports is set if a report that is in scope was settled before the plan.
	hasSettledReports bool
}

// wasSettledSincePlan reports whether the delivered event r must not be sent. It needs stillPending.
func (f *failedEvents) wasSettledSincePlan(r *record.Record) bool {
	isPending, _ := f.stillPending.MarkSeen(r.SplitFailureKey())
	return !isPending
}

// loadFailedEvents records in a new plan which failures the run selects. For a stored plan, it reads the same failures again.
// It adds their ids to pruner, which may be nil.
func (x *execution) loadFailedEvents(ctx context.Context, plan *producer.Plan, pruner *summary.Pruner) (*failedEvents, error) {
	failed := new(failedEvents)
	failed.set.HasOptionalWriteKeys = !x.Run.Snapshot.Mapping.IsZero() || x.Run.Snapshot.Payload.IsRaw()
	selectFailure := func(failure *failurelog.Failure) {
		failed.set.Add([]byte(failure.WriteKey), []byte(failure.MessageID))
		failed.bounds.Add(failure)
		if pruner != nil {
			pruner.AddFailedID(failure.MessageID)
		}
	}
	if plan.IsNew {
		plan.SelectsPending = x.readsFailureLog() && !x.Run.Spec.Force
	}
	var result *failurelog.ReadResult
	var err error
	if plan.SelectsPending {
		result, err = x.readPendingFailures(ctx, plan, failed, selectFailure)
	} else {
		result, err = x.readFailures(ctx, plan.FailureLogEnd, selectFailure)
	}
	if errors.As(err, new(*config.Error)) {
		return nil, err
	}
	if err == nil {
		err = x.checkFailureCount(plan, failed, result)
	}
	if err != nil {
		return nil, &pipeline.SourceError{Err: err}
	}
	if plan.IsNew {
		plan.FailedEventCount = failed.set.Len()
		plan.FailureLogEnd = result.EndOffsets
		plan.Gaps.Add(result.Gaps...)
		plan.Gaps.Merge(result.Malformed)
	}
	return failed, nil
}

func (x *execution) checkFailureCount(plan *producer.Plan, failed *failedEvents, result *failurelog.ReadResult) error {
	scope := x.Run.Spec.SourceConfig.Scopes.Failed
	count := failed.set.Len()
	switch {
	case !plan.IsNew && count != plan.FailedEventCount:
		return fmt.Errorf("the run started with %d failures, and %s now has %d; restore them and resume, or start a new run",
			plan.FailedEventCount, cmp.Or(scope.File, "the failure log"), count)
	case count > 0 || failed.hasSettledReports || !plan.IsNew:
		return nil
	case scope.File != "":
		return fmt.Errorf("%s holds no failure that is in scope", scope.File)
	case result.Malformed.Count > 0:
		examples := result.Malformed.First[:min(len(result.Malformed.First), maxMalformedInError)]
		return fmt.Errorf("every report that may concern %s in that time is malformed (%d in total), so no event can be selected: %s",
			scope.IntegrationID, result.Malformed.Count, strings.Join(examples, "; "))
	}
	return fmt.Errorf("no failure at %s that is in scope was reported in that time; integrations with failures: %s",
		scope.IntegrationID, cmp.Or(result.SuggestedIntegrations, "none"))
}

func (x *execution) resolveFailureScope() (failurelog.Scope, error) {
	scopes := x.Run.Spec.SourceConfig.Scopes
	window, err := scopes.Failed.ResolveTimeRange(x.Run.Submitted)
	return failurelog.Scope{IntegrationID: scopes.Failed.IntegrationID, WriteKeys: scopes.WriteKeys, Window: window, SourceTopic: x.findSourceTopic()}, err
}

// readFailures visits the failures in the run's scopes, settled or not, up to endOffsets if that is not nil.
func (x *execution) readFailures(ctx context.Context, endOffsets failurelog.EndOffsets, visit func(*failurelog.Failure)) (*failurelog.ReadResult, error) {
	scope, err := x.resolveFailureScope()
	if err != nil {
		return nil, err
	}
	if !x.readsFailureLog() {
		fileReader := failurelog.FileReader{IntegrationID: scope.IntegrationID, Window: scope.Window, Scratch: x.Scratch}
		pattern := x.Run.Spec.SourceConfig.Scopes.Failed.File
		err := lists.ReadMatchingFiles(ctx, pattern, x.Metrics, func(file io.Reader) error { return fileReader.Read(file, visit) })
		return new(failurelog.ReadResult), err
	}
	source, err := x.openLedger(ctx)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	return source.ReadFailures(ctx, scope, endOffsets, visit)
}

// readPendingFailures is readFailures without the reports that were settled before plan. It sets the fields of failed that concern settlements.
func (x *execution) readPendingFailures(ctx context.Context, plan *producer.Plan, failed *failedEvents, visit func(*failurelog.Failure)) (*failurelog.ReadResult, error) {
	scope, err := x.resolveFailureScope()
	if err != nil {
		return nil, err
	}
	source, err := x.openLedger(ctx)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	settled, err := x.readSettlements(ctx, source, scope, plan)
	if err != nil {
		return nil, err
	}
	if !settled.sincePlan.IsEmpty() {
		failed.stillPending = &filter.FailedEventSet{HasOptionalWriteKeys: failed.set.HasOptionalWriteKeys}
	}
	scope.FilterMalformed = func(report *failurelog.MalformedReport) bool {
		isPending := settled.beforePlan.GetUnreadableStatus(report) == ledger.Pending
		if !isPending && report.IntegrationID != "" {
			failed.hasSettledReports = true
		}
		return isPending
	}
	return source.ReadFailures(ctx, scope, plan.FailureLogEnd, func(failure *failurelog.Failure) {
		if settled.beforePlan.GetStatus(failure) != ledger.Pending {
			failed.hasSettledReports = true
			return
		}
		visit(failure)
		if failed.stillPending != nil && settled.sincePlan.GetStatus(failure) == ledger.Pending {
			failed.stillPending.Add([]byte(failure.WriteKey), []byte(failure.MessageID))
		}
	})
}

// recordNotFound counts the failures whose event the scan did not see, and names the first few.
// A retry reads only part of the source, so it cannot know them.
func (x *execution) recordNotFound(ctx context.Context, in *input, progress *schema.Progress) error {
	set := &in.failedEvents.set
	if set.CountUnseen() == 0 || x.Run.RetryOf != "" {
		return nil
	}
	if err := x.markErasedAsSeen(ctx, in); err != nil {
		return err
	}
	unseenCount := set.CountUnseen()
	if unseenCount == 0 {
		return nil
	}
	var unseen schema.Examples
	_, err := x.readFailures(ctx, in.plan.FailureLogEnd, func(failure *failurelog.Failure) {
		if _, wasUnseen := set.MarkSeen([]byte(failure.WriteKey), []byte(failure.MessageID)); wasUnseen {
			unseen.Add(text.Truncate(failure.MessageID, 200))
		}
	})
	progress.NotFound = schema.Examples{Count: unseenCount, First: unseen.First}
	return err
}
