package eventjson

import (
	"slices"
	"time"
)

// AppendTime appends t as a JSON string in RFC 3339.
func AppendTime(dst []byte, t time.Time) []byte { return appendTime(dst, t) }

// AppendOpenObject appends the event's opening brace and each top-level member that is not in omittedNames, with a
// comma after each. The caller appends at least one more member, and the closing brace. e is not changed.
func (e *Event) AppendOpenObject(dst []byte, omittedNames ...string) []byte {
	dst = append(dst, '{')
	for i := range e.members {
		m := &e.members[i]
		if !slices.Contains(omittedNames, string(e.getMemberName(m))) {
			dst = append(dst, e.json[m.nameStart:m.valueEnd]...)
			dst = append(dst, ',')
		}
	}
	return dst
}
