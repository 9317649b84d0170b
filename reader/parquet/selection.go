package parquet

import (
	"slices"

	"github.com/parquet-go/parquet-go/format"
)

// ExportTimeColumn holds the event's time in the file sink's schema.
const ExportTimeColumn = "received_at"

// exportColumns is the schema of the file sink's parts.
var exportColumns = []string{"message_id", "write_key", "type", "event_name", "user_id", "anonymous_id", ExportTimeColumn, "position", "payload"}

// Selection limits a read to the columns that hold the events. Without a Path, every column is read,
// except in a file that the file sink wrote: its rows have a Payload, and the member [ExportTimeColumn].
type Selection struct {
	// Path names the member of each row that holds its events. If that is a text or binary column
	// outside any list, its values become each row's Payload.
	Path []string
	// IsBase64 keeps a text column at Path in the row's JSON.
	IsBase64 bool
	// OtherMembers names the top-level fields to read besides Path.
	OtherMembers []string
	// TimeFilter may be nil.
	TimeFilter *TimeFilter
}

func isExport(root *schemaField) bool {
	return slices.EqualFunc(root.children, exportColumns, func(field *schemaField, name string) bool {
		return field.Name == name && field.isColumn()
	})
}

// apply returns the top-level fields of each row's JSON, and the column of its Payload or nil.
func (s Selection) apply(root *schemaField) (members []*schemaField, payload *schemaField) {
	if s.Path == nil && isExport(root) {
		s = Selection{Path: []string{"payload"}, OtherMembers: []string{ExportTimeColumn}}
	}
	if s.Path == nil {
		return root.children, nil
	}
	enclosing := root.findChild(s.Path[0])
	if enclosing == nil { // the rejects then show what the rows do hold
		return root.children, nil
	}
	payload = s.findPayloadColumn(root)
	for _, field := range root.children {
		isSelected := slices.Contains(s.OtherMembers, field.Name)
		if field == enclosing {
			isSelected = payload == nil
		}
		if isSelected {
			members = append(members, field)
		}
	}
	return members, payload
}

func (s Selection) findPayloadColumn(root *schemaField) *schemaField {
	field := root.findColumn(s.Path)
	if field == nil || field.Type.V != format.ByteArray {
		return nil
	}
	switch getLogicalType(field.SchemaElement).(type) {
	case nil:
		return field
	case *format.StringType, *format.JsonType:
		if !s.IsBase64 {
			return field
		}
	}
	return nil
}
