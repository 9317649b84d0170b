package eventjson

import (
	"bytes"
	"time"
)

// ParseTime reads an event's time: RFC 3339, also with a space for the "T", a comma before the fraction, a space before
// the zone, and a zone such as +0200, UTC or none (UTC); or epoch seconds, milliseconds, microseconds or nanoseconds.
func ParseTime(text []byte) (time.Time, bool) {
	if len(text) < len("2006-01-02T15:04:05") || text[4] != '-' {
		return parseEpoch(text)
	}
	if text[7] != '-' || (text[10]|0x20 != 't' && text[10] != ' ') || text[13] != ':' || text[16] != ':' {
		return time.Time{}, false
	}
	century, year := parseTwoDigits(text), parseTwoDigits(text[2:])
	month, day := parseTwoDigits(text[5:]), parseTwoDigits(text[8:])
	hour, minute, second := parseTwoDigits(text[11:]), parseTwoDigits(text[14:]), parseTwoDigits(text[17:])
	nanos, rest := parseFraction(text[19:])
	offset, ok := parseZone(rest)
	if !ok || century|year|hour|minute|second < 0 {
		return time.Time{}, false
	}
	if month < 1 || month > 12 || day < 1 {
		return time.Time{}, false
	}
	if hour > 23 || minute > 59 || second > 59 {
		return time.Time{}, false
	}
	t := time.Date(century*100+year, time.Month(month), day, hour, minute, second, nanos, time.UTC)
	if day > 28 && t.Day() != day {
		return time.Time{}, false
	}
	if offset == 0 {
		return t, true
	}
	t = t.Add(-offset)
	return t, t.Year() >= 0 && t.Year() <= 9999 // the years that RFC 3339 can represent
}

// isExtendedTime reports whether text, if [ParseTime] accepts it, is in a format that rules version 0 rejects.
func isExtendedTime(text []byte) bool {
	const maxMillisecondDigits = 14
	if digits, _ := skipDigits(text, 0); digits > maxMillisecondDigits {
		return true
	}
	afterSeconds := text[min(len(text), len("2006-01-02T15:04:05")):]
	return bytes.ContainsAny(afterSeconds, ", ")
}

// parseTwoDigits returns -1 unless b starts with two digits.
func parseTwoDigits(b []byte) int {
	if len(b) < 2 || !isDigit(b[0]) || !isDigit(b[1]) {
		return -1
	}
	return int(b[0]-'0')*10 + int(b[1]-'0')
}

// parseFraction reads an optional ".123" or ",123" as a fraction of a second.
func parseFraction(b []byte) (nanoseconds int, rest []byte) {
	if len(b) < 2 || (b[0] != '.' && b[0] != ',') || !isDigit(b[1]) {
		return 0, b
	}
	i := 1
	for scale := 100_000_000; i < len(b) && isDigit(b[i]); i++ {
		nanoseconds += int(b[i]-'0') * scale
		scale /= 10
	}
	return nanoseconds, b[i:]
}

func parseZone(b []byte) (time.Duration, bool) {
	if string(b) == " UTC" {
		return 0, true
	}
	if len(b) > 1 && b[0] == ' ' {
		b = b[1:]
	}
	if len(b) == 0 || (len(b) == 1 && b[0]|0x20 == 'z') {
		return 0, true
	}
	hours := parseTwoDigits(b[1:])
	minutes := -1
	switch {
	case len(b) == len("+02"):
		minutes = 0
	case len(b) == len("+0200"), len(b) == len("+02:00") && b[3] == ':':
		minutes = parseTwoDigits(b[len(b)-2:])
	}
	offset := time.Duration(hours)*time.Hour + time.Duration(minutes)*time.Minute
	if b[0] == '-' {
		offset = -offset
	}
	hasSign := b[0] == '+' || b[0] == '-'
	inRange := hours >= 0 && hours < 24 && minutes >= 0 && minutes < 60
	return offset, hasSign && inRange
}

// parseEpoch infers the unit from the number of digits: 9 to 11 are seconds, 12 to 14 milliseconds, 15 to 17
// microseconds and 18 to 20 nanoseconds, all from 1973 on. Anything shorter is a zero, a counter
// or a date such as 20260703, and must not parse as a time in 1970.
func parseEpoch(text []byte) (time.Time, bool) {
	digits, _ := skipDigits(text, 0)
	fraction, rest := parseFraction(text[digits:])
	if digits < 9 || digits > 20 || text[0] == '0' || len(rest) > 0 || hasByteAt(text, digits, ',') {
		return time.Time{}, false
	}
	secondsLength := 9 + digits%3
	var seconds int64
	for _, c := range text[:secondsLength] {
		seconds = seconds*10 + int64(c-'0')
	}
	nanoseconds := 0
	unit := int(time.Second)
	for _, c := range text[secondsLength:digits] {
		unit /= 10
		nanoseconds += int(c-'0') * unit
	}
	nanoseconds += fraction / (int(time.Second) / unit)
	return time.Unix(seconds, int64(nanoseconds)).UTC(), true
}

// appendTime appends t as a JSON string, with 3, 6 or 9 digits of fraction.
func appendTime(dst []byte, t time.Time) []byte {
	dst = t.UTC().AppendFormat(append(dst, '"'), time.RFC3339)
	dst[len(dst)-1] = '.'
	nanos := t.Nanosecond()
	for scale := 1_000_000; ; scale /= 1000 {
		group := nanos / scale
		dst = append(dst, byte('0'+group/100), byte('0'+group/10%10), byte('0'+group%10))
		nanos %= scale
		if nanos == 0 {
			return append(dst, 'Z', '"')
		}
	}
}
