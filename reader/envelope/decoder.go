// Package envelope extracts events from the JSON values that archivers, connectors and log shippers enclose them in.
package envelope

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/eventreplay/replay/internal/eventjson"
	"github.com/eventreplay/replay/internal/record"
)

const (
	// MaxDepth is how many nested envelopes are decoded.
	MaxDepth = 4
	// MaxDecodedBytes limits the total size of the events of one outermost envelope. Only
	// inherited members can make that total exceed the size of the envelope.
	MaxDecodedBytes = 256 << 20

	whitespace = " \t\r\n"
)

// Options select the envelopes that a [Decoder] decodes. The zero value selects every built-in envelope.
type Options struct {
	// Path, if set, names the member of every outermost value that holds its events.
	// The built-in envelopes then apply to the content of that member.
	Path []string
	// IsBase64 means that the member at Path is a base64 string.
	IsBase64 bool
	// IsMapped means that the events have a custom shape. Only the built-in envelopes
	// that cannot be mistaken for such an event apply, and they add no member to an event.
	IsMapped bool
	// IsDisabled makes every value an event.
	IsDisabled bool
}

// Decoder extracts the events of one item at a time, and reuses its buffers. It is not safe for
// concurrent use. Its methods that return a bool and take yield return false to stop the decoding.
type Decoder struct {
	options  Options
	isLegacy bool
	levels   [MaxDepth]level

	// These fields describe the current outermost value.
	outermost    *record.Item
	decodedBytes int
	isOversized  bool
	hasElements  bool
	substitute   record.Item // stands for an envelope that is filtered or rejected
}

type yieldFunc = func(*record.Item) bool

// Reset sets the options. isLegacy selects the items of [record.RulesV0].
func (d *Decoder) Reset(options Options, isLegacy bool) {
	d.options = options
	d.isLegacy = isLegacy
}

// Decode calls yield with each event in item, which is usually item itself, and returns false as soon as yield does.
// item is a scanned value on one line with Raw set, or has a Decision. An envelope yields any number of items, each a copy
// of item apart from its event and decision: a tombstone, or content that cannot be decoded, is an item with that Decision.
func (d *Decoder) Decode(item *record.Item, yield func(*record.Item) bool) bool {
	d.hasElements = false
	if d.IsPassthrough(item) {
		return yield(item)
	}
	d.startValue(item)
	var shouldContinue bool
	switch {
	case d.isLegacy:
		shouldContinue = d.decodeLegacy(item, 0, inheritedFields{}, yield)
	case eventjson.IsNull(item.JSON()):
		shouldContinue = d.yieldDecision(item, record.Tombstone, "", yield)
	case d.options.Path != nil:
		shouldContinue = d.decodeConfigured(item, yield)
	default:
		shouldContinue = d.decodeValue(item, 0, inheritedFields{}, yield)
	}
	return d.finishValue(item, shouldContinue, yield)
}

// DecodeText is Decode for an item whose member at Options.Path is stored apart from it, as a Parquet column is.
// text is that member's content, neither quoted nor in base64.
func (d *Decoder) DecodeText(item *record.Item, text []byte, yield func(*record.Item) bool) bool {
	d.startValue(item)
	var inherited inheritedFields
	inherited.addTimes(item)
	path := d.options.Path
	shouldContinue := d.decodeContent(item, path[len(path)-1], text, textEncoding, 0, inherited, yield)
	return d.finishValue(item, shouldContinue, yield)
}

func (d *Decoder) startValue(item *record.Item) {
	d.outermost = item
	d.decodedBytes = 0
	d.isOversized = false
}

func (d *Decoder) finishValue(item *record.Item, shouldContinue bool, yield yieldFunc) bool {
	if d.isOversized {
		detail := fmt.Sprintf("the envelope's events total more than %d bytes with their inherited members; the remaining events are not read", MaxDecodedBytes)
		return d.yieldDecision(item, record.TooLarge, detail, yield)
	}
	return shouldContinue
}

// HasElements reports, while Decode yields an item, whether that item comes from an array, so that others may follow it.
func (d *Decoder) HasElements() bool { return d.hasElements }

// IsPassthrough is a fast check that Decode would yield item itself. If it is false, Decode still may.
func (d *Decoder) IsPassthrough(item *record.Item) bool {
	switch {
	case item.Decision != record.Accepted || d.options.IsDisabled || len(item.JSON()) == 0: // a raw record has no JSON
		return true
	case d.options.Path != nil:
		return false
	case d.options.IsMapped:
		return eventjson.IsObject(item.JSON()) && !hasUnambiguousMember(item)
	}
	return isCompleteEvent(item)
}

// decodeConfigured decodes the member at Options.Path.
func (d *Decoder) decodeConfigured(item *record.Item, yield yieldFunc) bool {
	path := d.options.Path
	content := item.Get(path...)
	if content == nil {
		detail := fmt.Sprintf("the value has no member %q, which envelope.path names", strings.Join(path, "."))
		return d.yieldDecision(item, record.MissingField, detail, yield)
	}
	encoding := jsonEncoding
	if d.options.IsBase64 {
		encoding = base64Encoding
	}
	var inherited inheritedFields
	inherited.addTimes(item)
	return d.decodeContent(item, path[len(path)-1], content, encoding, 0, inherited, yield)
}

// decodeValue decodes item, which depth envelopes enclose.
func (d *Decoder) decodeValue(item *record.Item, depth int, inherited inheritedFields, yield yieldFunc) bool {
	format, content := d.findFormat(item, depth)
	if format == nil {
		return d.yieldEvent(item, depth, inherited, yield)
	}
	if depth == MaxDepth {
		return d.yieldDecision(item, record.TooLarge, fmt.Sprintf("envelopes are nested more than %d deep", MaxDepth), yield)
	}
	if format.inherit != nil {
		format.inherit(&inherited, item)
	}
	inherited.addTimes(item)
	switch format.layout {
	case batchLayout:
		d.loadSharedMembers(item, depth, &inherited)
		return d.decodeArray(item.Get(format.member), depth, inherited, yield)
	case logEventsLayout:
		return d.decodeLogEvents(item, content, depth, inherited, yield)
	}
	return d.decodeContent(item, format.member, content, format.encoding, depth, inherited, yield)
}

// decodeContent decodes content, the raw value of the member memberName of envelope.
// Malformed content is one reject, so that no part of it becomes an event.
func (d *Decoder) decodeContent(envelope *record.Item, memberName string, content []byte, encoding encoding, depth int, inherited inheritedFields, yield yieldFunc) bool {
	level := &d.levels[depth]
	text, err := level.load(content, encoding)
	if err != nil {
		return d.yieldDecision(envelope, record.InvalidJSON, fmt.Sprintf("envelope member %q: %v", memberName, err), yield)
	}
	switch text[0] {
	case 'n':
		return d.yieldDecision(envelope, record.Tombstone, "", yield)
	case '[':
		inherited.messageID = nil
		return d.decodeArray(text, depth, inherited, yield)
	}
	return d.decodeValue(&level.item, depth+1, inherited, yield)
}

// decodeArray decodes each element of a valid JSON array. The scan that finds an element's end also locates its fields.
func (d *Decoder) decodeArray(array []byte, depth int, inherited inheritedFields, yield yieldFunc) bool {
	d.hasElements = true
	level := &d.levels[depth]
	for element := range scanElements(array, &level.item) {
		if element.Raw[0] == '"' {
			level.loadQuotedObject(element.Raw)
		}
		if !d.decodeValue(element, depth+1, inherited, yield) {
			return false
		}
	}
	return true
}

// decodeLogEvents decodes the message of each element of logEvents, the array of a CloudWatch Logs envelope.
func (d *Decoder) decodeLogEvents(envelope *record.Item, logEvents []byte, depth int, inherited inheritedFields, yield yieldFunc) bool {
	if bytes.Equal(envelope.Get("messageType"), []byte(`"CONTROL_MESSAGE"`)) { // a reachability check
		return true
	}
	d.hasElements = true
	for logEvent := range scanElements(logEvents, &d.levels[depth].logEvent) {
		fields := inherited
		fields.addTimes(logEvent)
		if !d.decodeContent(logEvent, "message", logEvent.Get("message"), jsonEncoding, depth, fields, yield) {
			return false
		}
	}
	return true
}

// yieldEvent yields item, which depth envelopes enclose and which is not one itself.
func (d *Decoder) yieldEvent(item *record.Item, depth int, inherited inheritedFields, yield yieldFunc) bool {
	if depth == 0 {
		return yield(item)
	}
	if d.decodedBytes > MaxDecodedBytes && !d.isLegacy {
		d.isOversized = true
		return false
	}
	d.copyOutermostFields(item)
	item.EnvelopeTime = inherited.time
	item.EnvelopeSentAt = inherited.sentAt
	if !d.options.IsMapped {
		inherited.applyTo(item)
	}
	// Raw needs a copy, because later edits reuse the event's buffers.
	level := &d.levels[depth-1]
	level.raw = append(level.raw[:0], item.JSON()...)
	item.Raw = level.raw
	d.decodedBytes += len(item.Raw)
	return yield(item)
}

// yieldDecision yields an item that filters or rejects the whole of envelope.
func (d *Decoder) yieldDecision(envelope *record.Item, decision record.Decision, detail string, yield yieldFunc) bool {
	item := &d.substitute
	d.copyOutermostFields(item)
	item.Decision = decision
	item.Detail = detail
	item.Raw = envelope.Raw
	return yield(item)
}

// copyOutermostFields gives item the position and the Kafka record's fields of the outermost value.
func (d *Decoder) copyOutermostFields(item *record.Item) {
	event := item.Event
	*item = *d.outermost
	item.Event = event
}
