package display

import (
	"fmt"

	"github.com/eventreplay/replay/internal/schema"
)

var originDescriptions = map[schema.Origin]string{
	schema.FromSetting:        "from the settings",
	schema.FromLiveRecords:    "matches live records",
	schema.FallbackNoRecords:  "fallback: no live record was found",
	schema.FallbackUnreadable: "fallback: the topic could not be read",
	schema.FallbackNoMatch:    "fallback: no partitioner matches the live records",
}

// addProducingFields shows the partitioner and codec of a run whose plan has them.
func addProducingFields(s *Fields, p schema.Producing) {
	if p.PartitionCount == 0 {
		return
	}
	origin := originDescriptions[p.PartitionerOrigin]
	if p.PartitionerOrigin == schema.FromLiveRecords {
		origin = fmt.Sprintf("matches %d of %d live keys", p.MatchedKeyCount, p.SampledKeyCount)
	}
	s.Add("partitioner", fmt.Sprintf("%s over %d partitions (%s)", p.Partitioner, p.PartitionCount, origin))
	s.Add("compression", fmt.Sprintf("%s (%s)", p.Compression, originDescriptions[p.CompressionOrigin]))
}
