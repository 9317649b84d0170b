package expr

import (
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/interpreter"

	"github.com/eventreplay/replay/internal/eventjson"
	"github.com/eventreplay/replay/internal/record"
)

// maxUncachedBytes is the size of the largest JSON value that is decoded again on each reference.
const maxUncachedBytes = 256

// fieldReference is a variable that represents a path in the event or in its Kafka record, or has() of that path.
type fieldReference struct {
	path           []string
	isRecord       bool
	isPresenceTest bool
	nullIsPresent  bool // see Options
}

// Activation holds the state of one evaluation, and is reused by the next.
// The zero value is ready. It is not safe for concurrent use.
type Activation struct {
	// Record is the item whose key and headers the variable record has. If it is nil, there are none.
	Record *record.Item

	event  *eventjson.Event
	fields map[string]fieldReference
	// cache keeps a loop from decoding the same large value in each iteration.
	cache map[string]ref.Val
}

func (a *Activation) reset(event *eventjson.Event, fields map[string]fieldReference) {
	a.event = event
	a.fields = fields
	a.cache = nil
}

// Parent implements [interpreter.Activation].
func (a *Activation) Parent() interpreter.Activation { return nil }

// ResolveName implements [interpreter.Activation].
func (a *Activation) ResolveName(name string) (any, bool) {
	field, ok := a.fields[name]
	if !ok {
		return nil, false
	}
	if value, ok := a.cache[name]; ok {
		return value, true
	}
	if field.isRecord {
		return a.resolveRecordField(name, field), true
	}
	raw := a.event.Get(field.path...)
	if field.isPresenceTest && field.nullIsPresent {
		return types.Bool(raw != nil), true
	}
	if field.isPresenceTest {
		return types.Bool(!eventjson.IsNull(raw)), true
	}
	value := decodeValue(raw)
	if len(raw) > maxUncachedBytes {
		a.addToCache(name, value)
	}
	return value, true
}

func (a *Activation) resolveRecordField(name string, field fieldReference) ref.Val {
	value := resolveRecordPath(a.Record, field.path)
	if field.isPresenceTest {
		return types.Bool(value != types.NullValue)
	}
	if a.Record != nil && len(a.Record.Key)+len(a.Record.Headers) > maxUncachedBytes {
		a.addToCache(name, value)
	}
	return value
}

func (a *Activation) addToCache(name string, value ref.Val) {
	if a.cache == nil {
		a.cache = map[string]ref.Val{}
	}
	a.cache[name] = value
}
