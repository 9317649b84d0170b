package parquet

import (
	"slices"
	"time"

	"github.com/parquet-go/parquet-go/format"

	"github.com/eventreplay/replay/internal/eventjson"
	"github.com/eventreplay/replay/reader/rowjson"
)

// TimeFilter marks the rows whose time lies outside a range, and skips the row groups whose statistics show only such rows.
// It applies only if Path names a timestamp column outside any list, and the rows have no Payload.
type TimeFilter struct {
	Path []string
	// First and Last are inclusive. A zero time is no bound.
	First, Last time.Time
	// ConflictingMembers disables the filter for a schema that has one of these top-level fields.
	ConflictingMembers []string
}

// timeColumn is the column to which a TimeFilter applies.
type timeColumn struct {
	*column
	filter *TimeFilter
	unit   time.Duration
}

// findColumn returns nil if the filter does not apply to the schema. f may be nil.
func (f *TimeFilter) findColumn(root *schemaField, columns []*column) *timeColumn {
	if f == nil || slices.ContainsFunc(f.ConflictingMembers, func(name string) bool { return root.findChild(name) != nil }) {
		return nil
	}
	field := root.findColumn(f.Path)
	if field == nil || field.Type.V != format.Int64 {
		return nil
	}
	timestamp, isTimestamp := getLogicalType(field.SchemaElement).(*format.TimestampType)
	index := slices.IndexFunc(columns, func(c *column) bool { return c.field == field })
	if !isTimestamp || timestamp.Unit.Value == nil || index < 0 {
		return nil
	}
	return &timeColumn{column: columns[index], filter: f, unit: timestamp.Unit.Value.Duration()}
}

// excludes is false for times that RFC 3339 cannot express, because a run rejects them.
func (f *TimeFilter) excludes(first, last time.Time) bool {
	if first.Year() < 1970 || last.Year() > 9999 || first.After(last) {
		return false
	}
	isBefore := !f.First.IsZero() && last.Before(f.First)
	isAfter := !f.Last.IsZero() && first.After(f.Last)
	return isBefore || isAfter
}

// excludesGroup is false if a row may lack a time, because another of its members then supplies one. c may be nil.
func (c *timeColumn) excludesGroup(group *rowGroup) bool {
	if c == nil {
		return false
	}
	statistics := &group.Columns[c.field.columnIndex].Metadata.Statistics
	hasNoNull := statistics.NullCount.Valid && statistics.NullCount.V == 0
	if !hasNoNull || len(statistics.MinValue) != c.width || len(statistics.MaxValue) != c.width {
		return false
	}
	first := rowjson.ConvertUnixTime(decodeSigned(statistics.MinValue), c.unit)
	last := rowjson.ConvertUnixTime(decodeSigned(statistics.MaxValue), c.unit)
	return c.filter.excludes(first, last)
}

// excludesValue takes the JSON of a value of the column, which is empty for a null.
func (c *timeColumn) excludesValue(valueJSON []byte) bool {
	rowTime, isValid := eventjson.ParseTime(eventjson.DecodeText(valueJSON))
	return isValid && c.filter.excludes(rowTime, rowTime)
}
