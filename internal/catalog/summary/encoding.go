package summary

import (
	"encoding/binary"
	"errors"
	"time"
)

// EncodingVersion is the version of [Summary.AppendPart]. It also changes if a [Builder] gives another summary for the same items.
const EncodingVersion = 1

var errMalformedPart = errors.New("a part of the summary is malformed")

// AppendPart appends what detail adds to the level before it. Integers are varints, and a string follows its length.
func (s *Summary) AppendPart(data []byte, detail Detail) []byte {
	switch detail {
	case Totals:
		data = appendIntegers(data, s.EventCount, s.MalformedCount, s.UndatedCount, int64(s.AbsentPaths))
		data = appendIntegers(data, s.MinTime.Unix(), int64(s.MinTime.Nanosecond()))
		return appendIntegers(data, s.MaxTime.Unix(), int64(s.MaxTime.Nanosecond()))
	case Names:
		return s.appendGroups(data)
	case UserIDs:
		return append(data, s.IDs.Users...)
	default:
		return append(data, s.IDs.Messages...)
	}
}

// appendGroups writes each distinct string once, where it first occurs. Later occurrences are its number.
func (s *Summary) appendGroups(data []byte) []byte {
	var unlistedFlag int64
	if s.HasUnlistedNames {
		unlistedFlag = 1
	}
	data = appendIntegers(data, unlistedFlag)
	numbers := map[string]int64{}
	for _, group := range s.Groups {
		for _, value := range [...]string{group.WriteKey, group.Name} {
			data = appendIntegers(data, numbers[value])
			if numbers[value] == 0 {
				numbers[value] = int64(len(numbers) + 1)
				data = appendIntegers(data, int64(len(value)))
				data = append(data, value...)
			}
		}
		data = appendIntegers(data, group.Count)
	}
	return data
}

func appendIntegers(data []byte, values ...int64) []byte {
	for _, value := range values {
		data = binary.AppendVarint(data, value)
	}
	return data
}

// DecodePart is the inverse of [Summary.AppendPart]. The summary retains data.
func (s *Summary) DecodePart(data []byte, detail Detail) error {
	d := decoder{data: data}
	switch detail {
	case Totals:
		s.EventCount = d.readInteger()
		s.MalformedCount = d.readInteger()
		s.UndatedCount = d.readInteger()
		s.AbsentPaths = uint64(d.readInteger())
		s.MinTime = d.readTime()
		s.MaxTime = d.readTime()
	case Names:
		s.HasUnlistedNames = d.readInteger() != 0
		for len(d.data) > 0 {
			s.Groups = append(s.Groups, Group{WriteKey: d.readString(), Name: d.readString(), Count: d.readInteger()})
		}
	case UserIDs:
		s.IDs.Users = data
	default:
		s.IDs.Messages = data
	}
	return d.err
}

// decoder returns zero values after its first error.
type decoder struct {
	data    []byte
	strings []string
	err     error
}

func (d *decoder) fail() {
	d.err = errMalformedPart
	d.data = nil
}

func (d *decoder) readInteger() int64 {
	value, size := binary.Varint(d.data)
	if size <= 0 {
		d.fail()
		return 0
	}
	d.data = d.data[size:]
	return value
}

func (d *decoder) readTime() time.Time {
	seconds := d.readInteger()
	return time.Unix(seconds, d.readInteger()).UTC()
}

func (d *decoder) readString() string {
	number := d.readInteger()
	if number > 0 && number <= int64(len(d.strings)) {
		return d.strings[number-1]
	}
	length := d.readInteger()
	if number != 0 || length < 0 || length > int64(len(d.data)) {
		d.fail()
		return ""
	}
	value := string(d.data[:length])
	d.data = d.data[length:]
	d.strings = append(d.strings, value)
	return value
}
