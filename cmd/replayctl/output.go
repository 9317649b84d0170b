package main

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"text/tabwriter"

	"github.com/eventreplay/replay/control/display"
	"github.com/eventreplay/replay/internal/text"
)

// print writes a result: value under --json, or else plain.
func (a *app) print(value any, plain string) error {
	output := os.Stdout
	if a.hasEventsOnStdout {
		output = os.Stderr
	}
	if !a.json {
		_, err := fmt.Fprint(output, plain)
		return err
	}
	encoder := json.NewEncoder(output)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// table aligns text in columns. It escapes control characters, so no cell can move the cursor or break a row.
type table struct{ lines []string }

func (t *table) addRow(cells ...string) {
	for i, cell := range cells {
		cells[i] = text.EscapeNonPrintable(cell)
	}
	t.lines = append(t.lines, strings.Join(cells, "\t"))
}

// addField appends a labelled value, unless it is empty.
func (t *table) addField(label, value string) {
	if value != "" {
		t.addRow(label, value)
	}
}

func (t *table) addFields(fields display.Fields) {
	for _, field := range fields {
		t.addRow(field.Label, field.Value)
	}
}

// formatFields returns a table of fields.
func formatFields(fields display.Fields) string {
	var output table
	output.addFields(fields)
	return output.String()
}

func (t *table) String() string {
	var out strings.Builder
	columns := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	for _, line := range t.lines {
		_, _ = fmt.Fprintln(columns, line) // a Builder does not fail
	}
	_ = columns.Flush()
	return out.String()
}

func formatRecord(r display.Record) string {
	var output table
	output.addField("key", r.Key)
	output.addField("headers", display.FormatPairs(r.Headers))
	output.addField("value", r.Value)
	return output.String()
}
