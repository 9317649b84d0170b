package record

// Adapter converts accepted events to the form that a sink needs. One goroutine uses it.
type Adapter interface {
	// Adapt may replace result.Value, with memory that is valid until the next call. It returns
	// [Accepted], or the decision and the detail of a reject. It must not change item.
	Adapt(item *Item, result *Record) (Decision, string)
}
