package extsort

import "context"

// Writer adds one goroutine's records to a [Sorter] that has no unreleased batch, so that it waits only for spills.
type Writer struct {
	sorter  *Sorter
	builder BlockBuilder
}

// NewWriter returns a writer, which must be flushed after its last record.
func (s *Sorter) NewWriter() *Writer { return &Writer{sorter: s} }

// Add copies a record that has no header.
func (w *Writer) Add(key Key, value []byte) error {
	r := Record{Key: key, Value: value}
	if !w.builder.HasCapacity(&r) {
		if err := w.Flush(); err != nil {
			return err
		}
	}
	w.builder.Add(&r)
	return nil
}

// Flush passes the pending records to the sorter. After a spill has failed, every writer's Flush returns that error.
func (w *Writer) Flush() error { return w.sorter.Add(context.Background(), w.builder.Finish()) }
