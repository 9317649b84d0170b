//go:build !purego

package eventjson

const (
	// kernelWindowBytes is the length of the vector loads, and so of the shortest text that the kernel takes.
	kernelWindowBytes = 64
	// maxKernelDepth is the number of containers that the kernel tracks in one register.
	maxKernelDepth = 63
)

// scanCompactObject validates the object at the start of b, which has at least kernelWindowBytes.
// It overwrites the first memberCount of members. length is 0 if the object is invalid, incomplete or not UTF-8, has
// whitespace between tokens, is nested more than maxKernelDepth deep, or has more than len(members) members.
//
//go:noescape
func scanCompactObject(b []byte, members []member) (length, memberCount int)

// scanObject is skipObject for the outermost object, at the start of b. collector must be empty.
// skipObject handles all text that the kernel does not, and so reports every error.
// It also collects nested members, which is faster than a second pass of the kernel over large objects.
func scanObject(b []byte, collector *memberCollector, hasInvalidUTF8 *bool) (int, bool) {
	if len(b) >= kernelWindowBytes && !collector.collectsNested {
		members := collector.members[:cap(collector.members)]
		if length, memberCount := scanCompactObject(b, members); length > 0 {
			collector.members = members[:memberCount]
			return length, true
		}
	}
	return skipObject(b, 0, 1, collector, hasInvalidUTF8)
}
