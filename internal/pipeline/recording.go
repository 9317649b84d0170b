package pipeline

import "context"

// readAndRecord reads the object, and adds its summary to the job's catalog if it has read every item.
func (r *objectReader) readAndRecord(ctx context.Context) error {
	if r.nextOrdinal > 0 || r.earlierFailure != nil {
		return r.readWithRetries(ctx)
	}
	recording := r.job.Catalog.StartRecording(ctx, &r.job.Objects[r.index])
	if recording == nil {
		return r.readWithRetries(ctx)
	}
	r.evaluator.Summary = recording.Builder
	if err := r.readWithRetries(ctx); err != nil {
		return err
	}
	recording.Finish(ctx, r.readItemCount)
	return nil
}
