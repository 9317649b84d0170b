//go:build !amd64 || purego

package eventjson

// scanObject is skipObject for the outermost object, at the start of b. collector must be empty.
func scanObject(b []byte, collector *memberCollector, hasInvalidUTF8 *bool) (int, bool) {
	return skipObject(b, 0, 1, collector, hasInvalidUTF8)
}
