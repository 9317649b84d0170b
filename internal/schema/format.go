// Package schema defines everything that a run stores: the records of the state and plans topics,
// and the manifest of an output directory. JSON tags are a stored format; they are only ever added.
package schema

import (
	"bytes"
	"encoding/json"

	"github.com/eventreplay/replay/config"
)

// Format versions. A reader refuses a version above the latest that it knows.
const (
	// StateV1 stores the plan and checkpoint of a service run in the leader's partition.
	StateV1 = 1
	// StateV2 has the same records, but stores those of a service run in the partition of slice 0.
	StateV2 = 2
	// ManifestV2 stores a [Manifest] in commit files. Version 1 has one file, which is replaced.
	ManifestV2 = 2
)

// CheckVersion returns a [*config.Error] about subject if version is above latestVersion.
func CheckVersion(subject string, version, latestVersion int) error {
	if version > latestVersion {
		return config.Invalid(subject, "holds format %d, and this release reads up to %d; upgrade this program", version, latestVersion)
	}
	return nil
}

// Encode returns value as JSON. It panics if T cannot be encoded, which is a programming error.
func Encode[T any](value T) []byte {
	var buffer bytes.Buffer
	encoder := json.NewEncoder(&buffer)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		panic(err)
	}
	return bytes.TrimSuffix(buffer.Bytes(), []byte("\n"))
}
