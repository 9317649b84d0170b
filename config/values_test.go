package config

import "testing"

func TestByteSize_ParsesKubernetesQuantities(t *testing.T) {
	const invalid = 0
	for value, expected := range map[string]ByteSize{
		"4096": 4096, "5k": 5000, "500M": 500e6, "10Gi": 10 << 30, "1.5TiB": 3 << 39,
		"0": invalid, "-1G": invalid, "1,5G": invalid, "ten": invalid, "9Ei": invalid,
	} {
		var size ByteSize
		err := size.UnmarshalText([]byte(value))
		if size != expected || (err != nil) != (expected == invalid) {
			t.Errorf("%q gives %d and %v, expected %d", value, size, err, expected)
		}
	}
}
