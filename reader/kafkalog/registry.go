package kafkalog

import (
	"encoding/binary"
	"fmt"
)

// registryHeaderBytes is the size of what a Confluent Schema Registry serializer writes before
// each value: a zero byte, and the schema's id as a big-endian 32-bit integer.
const registryHeaderBytes = 5

// describeRegistryValue returns advice for a value that starts with a Schema Registry header, and "" for any other.
func describeRegistryValue(value []byte) string {
	if len(value) < registryHeaderBytes || value[0] != 0 {
		return ""
	}
	return fmt.Sprintf("the value starts with the five-byte header of a Schema Registry serializer (schema id %d); "+
		"to replay values unparsed, add --payload raw, or set payload: raw under ingest, archive.topics or source.kafka",
		binary.BigEndian.Uint32(value[1:]))
}
