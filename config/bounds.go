package config

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/eventreplay/replay/internal/eventjson"
	"github.com/eventreplay/replay/internal/text"
)

// AllPartitions is the key in [Bound.Offsets] of an offset given for every partition.
const AllPartitions int32 = -1

// Bound is one inclusive end of a range: a time, Kafka offsets, or nothing.
type Bound struct {
	Time    time.Time
	Offsets map[int32]int64
}

// Range is a pair of resolved bounds.
type Range struct{ From, To Bound }

// HasTimeBound reports whether either bound is a time.
func (r Range) HasTimeBound() bool { return !r.From.Time.IsZero() || !r.To.Time.IsZero() }

// Contains reports whether t lies in the range.
func (r Range) Contains(t time.Time) bool {
	if !r.From.Time.IsZero() && t.Before(r.From.Time) {
		return false
	}
	return r.To.Time.IsZero() || !t.After(r.To.Time)
}

// resolveRange parses start and end relative to now. key is their parent key in errors.
func resolveRange(key, start, end string, now time.Time, offsetsAllowed bool) (Range, error) {
	return resolveBounds(key+".start", key+".end", start, end, now, offsetsAllowed)
}

// ResolveTimeFlags parses the times of --from and --to relative to now. Either may be empty.
func ResolveTimeFlags(from, to string, now time.Time) (Range, error) {
	return resolveBounds("--from", "--to", from, to, now, false)
}

func resolveBounds(startKey, endKey, start, end string, now time.Time, offsetsAllowed bool) (r Range, err error) {
	r.From, _, err = parseBound(start, now, offsetsAllowed)
	if err != nil {
		return r, Invalid(startKey, "%v", err)
	}
	var precision time.Duration
	r.To, precision, err = parseBound(end, now, offsetsAllowed)
	if err != nil {
		return r, Invalid(endKey, "%v", err)
	}
	if precision > 0 {
		r.To.Time = r.To.Time.Add(precision - time.Nanosecond)
	}
	return r, require(!r.isReversed(), endKey, "%s is before the start, %s", end, start)
}

func (r Range) isReversed() bool {
	for partition, endOffset := range r.To.Offsets {
		if endOffset < r.From.Offsets[partition] {
			return true
		}
	}
	return !r.To.Time.IsZero() && r.To.Time.Before(r.From.Time)
}

// parseBound also returns the precision of value: a day for a date, and
// a second for a time without a fraction.
func parseBound(value string, now time.Time, offsetsAllowed bool) (Bound, time.Duration, error) {
	value = strings.TrimSpace(value)
	if value == "" {
		return Bound{}, 0, nil
	}
	if ago, relative := strings.CutPrefix(value, "-"); relative {
		d, err := ParseDuration(ago)
		return Bound{Time: now.Add(-d).UTC()}, 0, err
	}
	if day, err := time.Parse(time.DateOnly, value); err == nil {
		return Bound{Time: day}, 24 * time.Hour, nil
	}
	t, ok := eventjson.ParseTime([]byte(value))
	if ok && strings.Contains(value, ":") {
		if strings.ContainsAny(value, ".,") {
			return Bound{Time: t}, 0, nil
		}
		return Bound{Time: t}, time.Second, nil
	}
	forms := "a time (2026-07-03T09:00:00Z), a date (2026-07-03) or a duration before now (-45m, -2d)"
	if offsetsAllowed {
		if offsets, ok := parseOffsets(value); ok {
			return Bound{Offsets: offsets}, 0, nil
		}
		forms = "an offset (1200), offsets by partition (0:1200,1:80), " + forms
	}
	return Bound{}, 0, fmt.Errorf("%q is not %s", text.Truncate(value, 60), forms)
}

func parseOffsets(value string) (map[int32]int64, bool) {
	if offset, err := strconv.ParseUint(value, 10, 62); err == nil {
		return map[int32]int64{AllPartitions: int64(offset)}, true
	}
	offsets := map[int32]int64{}
	for pair := range strings.SplitSeq(value, ",") {
		partitionText, offsetText, _ := strings.Cut(strings.TrimSpace(pair), ":")
		partition, partitionErr := strconv.ParseUint(partitionText, 10, 31)
		offset, offsetErr := strconv.ParseUint(offsetText, 10, 62)
		if partitionErr != nil || offsetErr != nil || isTimeOfDay(partitionText, offsetText) {
			return nil, false
		}
		if _, repeated := offsets[int32(partition)]; repeated {
			return nil, false
		}
		offsets[int32(partition)] = int64(offset)
	}
	return offsets, true
}

// isTimeOfDay reports whether hour:minute has a zero-padded field, as in 09:30 or 11:00.
func isTimeOfDay(hour, minute string) bool {
	if len(minute) != 2 {
		return false
	}
	isHourPadded := len(hour) == 2 && hour[0] == '0'
	return isHourPadded || minute[0] == '0'
}
