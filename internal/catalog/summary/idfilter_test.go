package summary

import (
	"encoding/hex"
	"fmt"
	"testing"
)

func buildFilter[T uint8 | uint16](idCount, repeatCount int) IDFilter {
	var builder filterBuilder[T]
	for range repeatCount {
		for n := range idCount {
			builder.add(hashID(fmt.Append(nil, "id-", n)))
		}
	}
	return builder.finish(0)
}

func countHits(filter IDFilter, prefix string, idCount, step int) (hitCount int) {
	for n := 0; n < idCount; n += step {
		if filter.mayContainAny(hashIDs([]string{fmt.Sprint(prefix, n)}), 0) {
			hitCount++
		}
	}
	return hitCount
}

func TestIDFilter_HasNoFalseNegatives(t *testing.T) {
	for _, test := range []struct{ idCount, repeatCount int }{{1, 1}, {2, 1}, {3, 100_000}, {5, 2}, {100, 1}, {1000, 70}, {maxPartIDs, 1}, {150_000, 1}} {
		step := 1 + test.idCount/500
		expected := (test.idCount + step - 1) / step
		for _, filter := range []IDFilter{buildFilter[uint8](test.idCount, test.repeatCount), buildFilter[uint16](test.idCount, test.repeatCount)} {
			if hitCount := countHits(filter, "id-", test.idCount, step); filter == nil || hitCount != expected {
				t.Errorf("%+v: a filter of %d bytes has %d ids, expected %d", test, len(filter), hitCount, expected)
			}
		}
	}
}

func TestIDFilter_LimitsSizeAndFalsePositives(t *testing.T) {
	const idCount, lookupCount = 4000, 5000
	users := buildFilter[uint8](idCount, 3)
	if hitCount := countHits(users, "other-", lookupCount, 1); hitCount > 2*lookupCount/256 || len(users) > idCount*3/2 {
		t.Errorf("the user filter has %d bytes and %d false positives, expected at most 1.5 bytes for an id and 1 in 128", len(users), hitCount)
	}
	messages := buildFilter[uint16](idCount, 1)
	if hitCount := countHits(messages, "other-", lookupCount, 1); hitCount > 1 || len(messages) > idCount*3 {
		t.Errorf("the message filter has %d bytes and %d false positives, expected at most 3 bytes for an id and 1", len(messages), hitCount)
	}
	if hitCount := countHits(buildFilter[uint8](0, 1), "id-", 1000, 1); hitCount != 0 {
		t.Errorf("a filter without ids has %d, expected none", hitCount)
	}
}

func TestIDFilter_IsAbandonedBeyondMaxParts(t *testing.T) {
	builder := filterBuilder[uint8]{partCount: maxParts}
	builder.add(1)
	if filter := builder.finish(0); filter != nil {
		t.Errorf("got a filter of %d bytes, expected none", len(filter))
	}
}

// Archives store filters, so a new version of the hash or of xorfilter must probe them identically.
func TestIDFilter_ReadsStoredVersion1(t *testing.T) {
	stored, err := hex.DecodeString("01020000000000000000c15c0289ec2d0a9103010000000000000000000000f49900000000000000" +
		"0000000000000094f500000000000000000000000000000000f205f0cf0b2c")
	if err != nil {
		t.Fatal(err)
	}
	if hitCount := countHits(stored, "id-", 100, 1); hitCount != 5 {
		t.Errorf("the stored filter has %d ids, expected 5; a new one is %x", hitCount, buildFilter[uint16](5, 1))
	}
}

func TestIDFilter_MayContainAnyIDIfUnusable(t *testing.T) {
	valid := buildFilter[uint16](5, 1)
	absent := hashIDs([]string{"absent"})
	if valid.mayContainAny(absent, 0) {
		t.Fatal("the valid filter has the absent id")
	}
	if !valid.mayContainAny(absent, 1) {
		t.Error("a filter of other paths excludes an id, expected it to contain any")
	}
	newer := append(IDFilter{idFilterVersion + 1}, valid[1:]...)
	for _, filter := range []IDFilter{nil, newer, valid[:3], valid[:filterHeaderBytes+1], valid[:len(valid)-1]} {
		if !filter.mayContainAny(absent, 0) {
			t.Errorf("%x excludes an id, expected it to contain any", filter)
		}
	}
}

func FuzzIDFilter(f *testing.F) {
	f.Add([]byte(buildFilter[uint8](20, 1)), uint64(1))
	f.Add([]byte(buildFilter[uint16](20, 1)), uint64(2))
	f.Fuzz(func(t *testing.T, data []byte, hash uint64) {
		filter := IDFilter(data)
		if filter.mayContainAny([]uint64{hash}, 0) && !filter.mayContainAny([]uint64{^hash, hash}, 0) {
			t.Errorf("the filter has %d alone, but not among other hashes", hash)
		}
	})
}
