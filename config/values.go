package config

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/eventreplay/replay/internal/text"
)

// parseCount accepts 1_000, and 1000.0 as float-only encoders write it. It rejects 1.000, which may mean 1 or 1000.
func parseCount(value string) (int64, error) {
	digits := strings.TrimSuffix(strings.TrimSpace(value), ".0")
	digits = strings.ReplaceAll(digits, "_", "")
	n, err := strconv.ParseInt(digits, 10, 64)
	if err != nil || n < 0 {
		return 0, fmt.Errorf("%q is not a whole number of zero or more, such as 1000", text.Truncate(value, 40))
	}
	return n, nil
}

// Rate is a number of events per second. Zero means unset.
type Rate int64

// Unlimited is the rate of a run without a rate limit.
const Unlimited Rate = math.MaxInt64

func (r Rate) String() string {
	if r == Unlimited {
		return "unlimited"
	}
	return strconv.FormatInt(int64(r), 10)
}

// UnmarshalText reads a positive number or "unlimited".
func (r *Rate) UnmarshalText(value []byte) error {
	if strings.EqualFold(string(value), "unlimited") {
		*r = Unlimited
		return nil
	}
	n, err := parseCount(string(value))
	if err != nil || n == 0 {
		return fmt.Errorf("%q is not a rate; give events a second, from 1 up, or `unlimited`", text.Truncate(string(value), 40))
	}
	*r = Rate(n)
	return nil
}

// MarshalJSON writes a number or "unlimited".
func (r Rate) MarshalJSON() ([]byte, error) {
	if r == Unlimited {
		return []byte(`"unlimited"`), nil
	}
	return []byte(r.String()), nil
}

// UnmarshalJSON reads what MarshalJSON wrote.
func (r *Rate) UnmarshalJSON(value []byte) error {
	return r.UnmarshalText([]byte(strings.Trim(string(value), `"`)))
}

// Duration is a length of time that may start with days, as in 2d12h.
type Duration time.Duration

// ParseDuration reads a positive duration such as 90s, 1h30m or 7d.
func ParseDuration(value string) (time.Duration, error) {
	days, rest, found := strings.Cut(value, "d")
	if !found {
		days = "0"
		rest = value
	} else if rest == "" {
		rest = "0"
	}
	dayCount, daysErr := strconv.ParseUint(days, 10, 16)
	remainder, restErr := time.ParseDuration(rest)
	total := time.Duration(dayCount)*24*time.Hour + remainder
	isWellFormed := daysErr == nil && restErr == nil
	if !isWellFormed || remainder < 0 || total <= 0 {
		return 0, fmt.Errorf("%q is not a duration such as 90s, 1h30m or 7d", text.Truncate(value, 40))
	}
	return total, nil
}

// UnmarshalText implements [encoding.TextUnmarshaler].
func (d *Duration) UnmarshalText(value []byte) error {
	parsed, err := ParseDuration(string(value))
	*d = Duration(parsed)
	return err
}

// MarshalText implements [encoding.TextMarshaler].
func (d Duration) MarshalText() ([]byte, error) { return []byte(time.Duration(d).String()), nil }

// ByteSize is a number of bytes. Zero means unset.
type ByteSize int64

// UnmarshalText reads a positive size with an optional decimal or binary unit, such as 500M, 10Gi or 1.5TiB.
func (s *ByteSize) UnmarshalText(value []byte) error {
	size, err := humanize.ParseBytes(string(value))
	isInRange := size > 0 && size <= math.MaxInt64
	hasComma := slices.Contains(value, ',') // ParseBytes would read 1,5G as 15G
	if err != nil || !isInRange || hasComma {
		return fmt.Errorf("%q is not a size such as 500M or 10Gi", text.Truncate(string(value), 40))
	}
	*s = ByteSize(size)
	return nil
}

// requireOneOf checks that value, unless it is empty, is among the allowed ones.
func requireOneOf[T ~string](key string, value T, allowed ...T) error {
	if value == "" || slices.Contains(allowed, value) {
		return nil
	}
	names := make([]string, len(allowed))
	for i, name := range allowed {
		names[i] = string(name)
	}
	return Invalid(key, "%q is not one of %s", text.Truncate(string(value), 40), strings.Join(names, ", "))
}

// require returns an error about key unless ok holds.
func require(ok bool, key, format string, args ...any) error {
	if ok {
		return nil
	}
	return Invalid(key, format, args...)
}
