package rowjson

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"math"
	"math/big"
	"slices"
	"strconv"
	"time"
)

const (
	// MaxDecimalBytes limits the unscaled value of a decimal, whose conversion takes quadratic time.
	MaxDecimalBytes = 128
	// MaxDecimalScale limits the digits after a decimal's point.
	MaxDecimalScale = 308

	// SecondsPerDay converts a date to a Unix time.
	SecondsPerDay = 24 * 60 * 60
)

// AppendString appends text as a JSON string. It keeps invalid UTF-8, so that the event's scan reports it.
func AppendString(dst, text []byte) []byte {
	dst = append(dst, '"')
	for {
		length := countPlainBytes(text)
		dst = append(dst, text[:length]...)
		if length == len(text) {
			return append(dst, '"')
		}
		dst = appendEscape(dst, text[length])
		text = text[length+1:]
	}
}

// countPlainBytes returns the length of the longest prefix of text that needs no escape.
func countPlainBytes(text []byte) int {
	const ones, highBits = 0x0101010101010101, 0x8080808080808080
	i := 0
	for ; i <= len(text)-8; i += 8 {
		word := binary.LittleEndian.Uint64(text[i:])
		// Flipping bit 1 turns a quote into 0x20, and keeps the control characters below it.
		borrows := ((word ^ ones*0x02) - ones*0x21) | ((word ^ ones*'\\') - ones)
		if borrows&^word&highBits != 0 {
			break
		}
	}
	for i < len(text) && text[i] >= ' ' && text[i] != '"' && text[i] != '\\' {
		i++
	}
	return i
}

func appendEscape(dst []byte, c byte) []byte {
	switch c {
	case '"', '\\':
		return append(dst, '\\', c)
	case '\n':
		return append(dst, `\n`...)
	case '\r':
		return append(dst, `\r`...)
	case '\t':
		return append(dst, `\t`...)
	}
	return hex.AppendEncode(append(dst, `\u00`...), []byte{c})
}

// FormatMemberPrefix returns the text before the value of an object's member: a comma, the name and a colon.
func FormatMemberPrefix(name string) []byte {
	return append(AppendString([]byte{','}, []byte(name)), ':')
}

// AppendBase64 appends data as a JSON string in standard base64.
func AppendBase64(dst, data []byte) []byte {
	dst = base64.StdEncoding.AppendEncode(append(dst, '"'), data)
	return append(dst, '"')
}

// AppendUUID appends the 16 bytes of id as a JSON string in the canonical form.
func AppendUUID(dst, id []byte) []byte {
	dst = hex.AppendEncode(append(dst, '"'), id[:4])
	dst = hex.AppendEncode(append(dst, '-'), id[4:6])
	dst = hex.AppendEncode(append(dst, '-'), id[6:8])
	dst = hex.AppendEncode(append(dst, '-'), id[8:10])
	dst = hex.AppendEncode(append(dst, '-'), id[10:16])
	return append(dst, '"')
}

// AppendFloat appends the shortest number that rounds to value in bitSize bits. JSON has no number
// for NaN and the infinities, so they become strings.
func AppendFloat(dst []byte, value float64, bitSize int) []byte {
	magnitude := math.Abs(value)
	switch {
	case math.IsNaN(value):
		return append(dst, `"NaN"`...)
	case math.IsInf(value, 1):
		return append(dst, `"Infinity"`...)
	case math.IsInf(value, -1):
		return append(dst, `"-Infinity"`...)
	case magnitude >= 1e21, 0 < magnitude && magnitude < 1e-6:
		return strconv.AppendFloat(dst, value, 'e', -1, bitSize)
	}
	return strconv.AppendFloat(dst, value, 'f', -1, bitSize)
}

// AppendDecimal appends unscaled / 10^scale as an exact JSON number.
func AppendDecimal(dst []byte, unscaled int64, scale int) []byte {
	start := len(dst)
	return insertPoint(strconv.AppendInt(dst, unscaled, 10), start, scale)
}

// AppendBigDecimal is [AppendDecimal] for a big-endian two's complement integer of at most [MaxDecimalBytes].
func AppendBigDecimal(dst, unscaled []byte, scale int) []byte {
	var small int64
	if len(unscaled) > 0 {
		small = int64(int8(unscaled[0])) >> 7
	}
	for _, c := range unscaled {
		if small<<8>>8 != small {
			start := len(dst)
			return insertPoint(parseTwosComplement(unscaled).Append(dst, 10), start, scale)
		}
		small = small<<8 | int64(c)
	}
	return AppendDecimal(dst, small, scale)
}

func parseTwosComplement(data []byte) *big.Int {
	value := new(big.Int).SetBytes(data)
	if data[0] >= 0x80 {
		modulus := new(big.Int).Lsh(big.NewInt(1), uint(8*len(data)))
		value.Sub(value, modulus)
	}
	return value
}

// insertPoint divides the integer at text[start:] by 10^scale.
func insertPoint(text []byte, start, scale int) []byte {
	if scale == 0 {
		return text
	}
	if text[start] == '-' {
		start++
	}
	for len(text)-start <= scale {
		text = slices.Insert(text, start, '0')
	}
	return slices.Insert(text, len(text)-scale, '.')
}

// ConvertUnixTime returns the time count units after the Unix epoch. unit is at most a second.
func ConvertUnixTime(count int64, unit time.Duration) time.Time {
	unitsPerSecond := int64(time.Second / unit)
	return time.Unix(count/unitsPerSecond, count%unitsPerSecond*int64(unit)).UTC()
}

// AppendTimestamp appends t as an RFC 3339 string in UTC, with the fewest of 3, 6 or 9 fractional digits that are exact.
func AppendTimestamp(dst []byte, t time.Time) []byte {
	dst = t.UTC().AppendFormat(append(dst, '"'), time.RFC3339)
	dst = appendFraction(dst[:len(dst)-len("Z")], t.Nanosecond())
	return append(dst, `Z"`...)
}

// AppendDate appends the date that is days after the Unix epoch, as in "2026-07-03".
func AppendDate(dst []byte, days int32) []byte {
	return time.Unix(int64(days)*SecondsPerDay, 0).UTC().AppendFormat(dst, `"`+time.DateOnly+`"`)
}

// AppendTimeOfDay appends the time that is count units after midnight, as in "23:59:59.000".
func AppendTimeOfDay(dst []byte, count int64, unit time.Duration) []byte {
	t := ConvertUnixTime(count, unit)
	dst = t.AppendFormat(dst, `"`+time.TimeOnly)
	return append(appendFraction(dst, t.Nanosecond()), '"')
}

func appendFraction(dst []byte, nanoseconds int) []byte {
	fraction := 1_000_000_000 + nanoseconds // the point replaces the leading 1
	for fraction >= 1_000_000 && fraction%1000 == 0 {
		fraction /= 1000
	}
	start := len(dst)
	dst = strconv.AppendInt(dst, int64(fraction), 10)
	dst[start] = '.'
	return dst
}
