package report

import (
	"cmp"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/internal/schema"
)

// addEstimates computes the throughput, the fraction done and the remaining time.
func (r *Report) addEstimates(run *schema.Run, plan *schema.Plan, progress *schema.Progress) {
	delivered := r.Events.Delivered
	if r.RunningSeconds > 0 {
		r.EventsPerSecond = float64(delivered) / r.RunningSeconds
	}
	if progress.Finished || r.State == schema.Succeeded || r.State == schema.Partial {
		r.Progress = 1
	}
	if run.Snapshot == nil {
		return
	}
	rate := min(run.Rate, cmp.Or(run.Snapshot.Sink.MaxRate, config.Unlimited))
	if r.DryRun && rate != config.Unlimited {
		r.EstimatedSeconds = float64(delivered) / float64(rate)
	}
	if r.Progress == 1 || plan.Size == 0 {
		return
	}
	r.Progress = float64(progress.SizeDone+progress.SizeAtCursor) / float64(plan.Size)
	remainingCount := r.InSortCount
	if scanProgress := r.Progress; progress.SortedCount > 0 && scanProgress > 0 { // the scan and the merge each count as half
		estimatedCount := float64(progress.SortedCount) / scanProgress
		r.Progress = (scanProgress + float64(progress.EmittedCount)/estimatedCount) / 2
		remainingCount = int64(estimatedCount) - progress.EmittedCount
	}
	if limit := run.Spec.Limit; limit != nil {
		r.Progress = max(r.Progress, float64(delivered)/float64(*limit))
		remainingCount = min(remainingCount, *limit-delivered)
	}
	if r.State != schema.Running || r.Progress == 0 {
		return
	}
	if progress.EmittedCount > 0 && rate != config.Unlimited && !r.DryRun {
		r.SecondsLeft = float64(remainingCount) / float64(rate)
	} else {
		r.SecondsLeft = r.RunningSeconds * (1 - r.Progress) / r.Progress
	}
}
