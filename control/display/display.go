// Package display holds the wording that replayctl and the console share. Its text is not escaped.
package display

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Field is a labelled value.
type Field struct{ Label, Value string }

// Fields is a list in display order. A label may repeat.
type Fields []Field

// Add appends a field, unless value is empty.
func (f *Fields) Add(label, value string) {
	if value != "" {
		*f = append(*f, Field{Label: label, Value: value})
	}
}

// FormatTime returns t in UTC as RFC 3339, or "" if t is zero.
func FormatTime(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}

// FormatSeconds returns a duration of s seconds, rounded to a tenth.
func FormatSeconds(s float64) string {
	return time.Duration(s * float64(time.Second)).Round(100 * time.Millisecond).String()
}

// FormatPairs returns name=value for each of values, sorted by name.
func FormatPairs[V int64 | string](values map[string]V) string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(values)) {
		pairs = append(pairs, fmt.Sprintf("%s=%v", name, values[name]))
	}
	return strings.Join(pairs, " ")
}

var unquotedWordPattern = regexp.MustCompile(`^[\w./:=@,+-]+$`)

// FormatShellCommand quotes and joins words for a POSIX shell.
func FormatShellCommand(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = word
		if !unquotedWordPattern.MatchString(word) {
			quoted[i] = fmt.Sprintf("'%s'", strings.ReplaceAll(word, "'", `'\''`))
		}
	}
	return strings.Join(quoted, " ")
}
