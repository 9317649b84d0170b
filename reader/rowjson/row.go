// Package rowjson holds what the readers of Parquet and Avro share: their request, their memory
// accounting, and the JSON form of each type of value.
package rowjson

import "fmt"

const (
	// MaxDepth is how deeply the records, lists and maps of one row may nest.
	MaxDepth = 100
	// MaxMemoryBytes limits the buffers for reading one file.
	MaxMemoryBytes = 512 << 20

	// PrefixBytes is how much is kept of a row that exceeds Request.MaxRowBytes.
	PrefixBytes = 1024
	// reservationBytes is the least that a Budget reserves at a time.
	reservationBytes = 256 << 10
)

// Row is one row of a file. It is valid only during the call that receives it.
type Row struct {
	// Index counts the rows of the file from 0.
	Index int64
	// JSON is the row as one JSON value, or only a prefix if IsTooLarge is set.
	JSON       []byte
	IsTooLarge bool
	// Payload is the stored value of the column that the caller selected, which JSON then omits.
	// HasPayload is false if no column is selected, or if the value is null.
	Payload    []byte
	HasPayload bool
	// IsOutsideTimeRange marks a row that the caller's time range excludes. Its JSON is empty if it was not read.
	IsOutsideTimeRange bool
	// ConsumedBytes estimates how much of the file has been read.
	ConsumedBytes int64
}

// Request holds the parameters for reading one file.
type Request struct {
	// FirstRow is the index of the first row to visit.
	FirstRow    int64
	MaxRowBytes int
	// ReserveMemory is called before a buffer is allocated. Its error ends the read.
	ReserveMemory func(bytes int) error
	// Visit is called with each row in order. Its error ends the read.
	Visit func(*Row) error
}

// Budget accounts for the buffers of one read, and limits them to [MaxMemoryBytes].
type Budget struct {
	reserve       func(bytes int) error
	usedBytes     int
	reservedBytes int
}

// NewBudget returns a Budget that obtains its memory from reserve.
func NewBudget(reserve func(bytes int) error) *Budget { return &Budget{reserve: reserve} }

// GetUsedBytes returns the total of the allocations so far.
func (b *Budget) GetUsedBytes() int { return b.usedBytes }

// Add accounts for an allocation of the given size.
func (b *Budget) Add(bytes int) error {
	if bytes > MaxMemoryBytes-b.usedBytes {
		return fmt.Errorf("reading the file needs more than the limit of %d bytes of memory; write it with smaller pages or fewer columns", MaxMemoryBytes)
	}
	b.usedBytes += bytes
	if b.usedBytes <= b.reservedBytes {
		return nil
	}
	increase := max(b.usedBytes-b.reservedBytes, reservationBytes)
	b.reservedBytes += increase
	return b.reserve(increase)
}

// Grow returns buffer, or a copy of it, with a capacity of at least capacity. It allocates an
// eighth more than that, so that pages of similar sizes reuse one buffer.
func (b *Budget) Grow(buffer []byte, capacity int) ([]byte, error) {
	if capacity <= cap(buffer) {
		return buffer, nil
	}
	capacity += capacity / 8
	if err := b.Add(capacity - cap(buffer)); err != nil {
		return buffer, err
	}
	return append(make([]byte, 0, capacity), buffer...), nil
}

// Buffer holds the JSON of one row at a time. A row that exceeds the size limit is cut to a prefix,
// so that its encoder can consume the remaining values in bounded memory.
type Buffer struct {
	// JSON is the text so far. Call Limit after appending to it.
	JSON []byte

	maxBytes       int
	isTooLarge     bool
	budget         *Budget
	accountedBytes int
}

// NewBuffer returns a Buffer for rows of up to maxBytes.
func NewBuffer(maxBytes int, budget *Budget) Buffer {
	return Buffer{maxBytes: maxBytes, budget: budget}
}

// Limit cuts the row if it exceeds the size limit.
func (b *Buffer) Limit() {
	if len(b.JSON) > b.maxBytes {
		b.isTooLarge = true
		b.JSON = b.JSON[:min(PrefixBytes, b.maxBytes)]
	}
}

// LimitValue returns value, or a prefix if value alone makes the row too large.
func (b *Buffer) LimitValue(value []byte) []byte {
	if len(value) <= b.maxBytes {
		return value
	}
	b.isTooLarge = true
	return value[:min(PrefixBytes, b.maxBytes)]
}

// MoveTo sets the JSON and IsTooLarge of row, and starts the next row in the same memory.
func (b *Buffer) MoveTo(row *Row) error {
	b.Limit()
	row.JSON = b.JSON
	row.IsTooLarge = b.isTooLarge
	if b.isTooLarge {
		row.JSON = row.JSON[:min(len(row.JSON), PrefixBytes)]
	}
	b.JSON = b.JSON[:0]
	b.isTooLarge = false
	growth := cap(b.JSON) - b.accountedBytes
	if growth == 0 {
		return nil
	}
	b.accountedBytes += growth
	return b.budget.Add(growth)
}
