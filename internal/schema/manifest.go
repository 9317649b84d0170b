package schema

// Manifest is the plan and checkpoint that a run stores in its output directory.
type Manifest struct {
	Version int `json:"version"`
	Run     Run `json:"run"`
	// ObjectList names the file of the plan's objects. In version 1 it is empty, and the name is fixed.
	ObjectList string           `json:"object_list,omitempty"`
	Plan       Plan             `json:"plan"`
	Progress   Progress         `json:"progress"`
	Failures   []*ObjectFailure `json:"failures,omitempty"`
	// LastOffsets holds the last offset written from each partition of a Kafka source.
	LastOffsets map[int32]int64 `json:"last_offsets,omitempty"`
}
