//go:build !purego

package eventjson

import (
	"bytes"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

var kernelSeeds = []string{
	`{"a":{}}`,
	`{"type":"track","context":{"page":{"title":"größe \"shirt\" 東京😀"},"ids":[1,[],{},"x",[true,false,null]]},"":""}`,
	`{"a":-0,"b":0.5,"c":12e+3,"d":-10.25E-7,"e":1e9,"f":true,"g":false,"h":null,"i":[0]}`,
	`{"\u00e9\uD83D\ude00":"\"\\\/\b\f\n\r\t","é":"` + strings.Repeat("long text ", 20) + `"}`,
}

func isPlainString(raw []byte) bool {
	return raw[0] == '"' && !slices.ContainsFunc(raw, func(c byte) bool { return c == '\\' || c >= utf8.RuneSelf })
}

// checkKernel compares the kernel with skipObject. The kernel must also take each object that it is documented to take.
func checkKernel(t *testing.T, text []byte) {
	t.Helper()
	if len(text) < kernelWindowBytes || text[0] != '{' {
		return
	}
	var expected memberCollector
	var hasInvalidUTF8 bool
	expectedLength, isValid := skipObject(text, 0, 1, &expected, &hasInvalidUTF8)
	for i := range expected.members { // skipObject may leave a flag unset near the end of the text
		m := &expected.members[i]
		m.isPlainName = isPlainString(text[m.nameStart:m.nameEnd])
		m.isPlainValue = isPlainString(text[m.valueStart:m.valueEnd])
	}
	members := make([]member, len(expected.members)+1)
	length, memberCount := scanCompactObject(text, members[:len(expected.members)])
	if members[len(expected.members)] != (member{}) {
		t.Fatalf("%q: the kernel wrote past its members", text)
	}
	if length == 0 {
		object := text[:expectedLength]
		_, isShallow := skipObject(text, 0, MaxDepth-maxKernelDepth+1, nil, new(bool))
		if isValid && !hasInvalidUTF8 && isShallow && bytes.Equal(AppendCompact(nil, object), object) {
			t.Fatalf("%q: the kernel refused a compact object", text)
		}
		return
	}
	if !isValid || length != expectedLength || !slices.Equal(members[:memberCount], expected.members) {
		t.Fatalf("%q: got length %d and %v, expected %d, valid %v and %v", text, length, members[:memberCount], expectedLength, isValid, expected.members)
	}
	if hasInvalidUTF8 {
		t.Fatalf("%q: the kernel accepted invalid UTF-8", text)
	}
}

// padObject returns an object that has the members of object at the top level and nested. paddingBytes
// of text precede them, which moves them within the kernel's windows.
func padObject(object string, paddingBytes int) []byte {
	return []byte(`{"` + strings.Repeat("p", paddingBytes) + `":` + object + `,` + object[1:])
}

func TestKernel_EqualsPortableScannerAfterAnyByteEdit(t *testing.T) {
	for _, seed := range kernelSeeds {
		text := padObject(seed, kernelWindowBytes)
		for i := range text {
			checkKernel(t, slices.Delete(slices.Clone(text), i, i+1))
			edited := slices.Clone(text)
			for value := range 256 {
				edited[i] = byte(value)
				checkKernel(t, edited)
			}
		}
	}
}

// The bytes after a prefix complete it, so a read past its end would make the kernel accept it.
func TestKernel_EqualsPortableScannerAtAnyAlignmentAndLength(t *testing.T) {
	for _, seed := range kernelSeeds {
		for paddingBytes := range 2 * kernelWindowBytes {
			text := padObject(seed, paddingBytes)
			for length := range len(text) + 1 {
				checkKernel(t, text[:length])
			}
		}
	}
}

func TestKernel_ValidatesEveryUTF8Prefix(t *testing.T) {
	prefix := `{"` + strings.Repeat("p", kernelWindowBytes-4)
	for pair := range 1 << 16 {
		for _, suffix := range []string{"", "\x80", "\xbf\x80", "\x80\x80\x80", "\x80\xc0"} {
			checkKernel(t, []byte(prefix+string([]byte{byte(pair >> 8), byte(pair)})+suffix+`":1}`))
		}
	}
}

func TestScan_FallsBackBeyondKernelLimits(t *testing.T) {
	var event Event
	for count := maxKernelDepth - 3; count < maxKernelDepth+3; count++ {
		for _, text := range []string{
			`{"a":` + strings.Repeat("[", count) + strings.Repeat("]", count) + `}`,
			strings.Repeat(`{"a":`, count) + "1" + strings.Repeat("}", count),
			`{` + strings.Repeat(`"a":1,`, count*count) + `"a":1}`,
		} {
			checkKernel(t, []byte(text))
			if !event.Parse([]byte(text)) || event.Get("a") == nil {
				t.Errorf("%s: expected a valid object with the member a", text)
			}
		}
	}
}

func FuzzKernel(f *testing.F) {
	for _, seed := range kernelSeeds {
		f.Add(padObject(seed, 40))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		checkKernel(t, text)
		checkKernel(t, append([]byte(`{"`+strings.Repeat("p", kernelWindowBytes)+`":`), text...))
	})
}
