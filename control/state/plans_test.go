package state

import (
	"crypto/rand"
	"encoding/hex"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/eventreplay/replay/internal/kafka/kafkatest"
	"github.com/eventreplay/replay/internal/schema"
)

func TestBuildPlanTombstones_CoversChunksOfIncompletePlan(t *testing.T) {
	f := newWriterFixture(t)
	process := f.newProcess()
	writer := f.connect(process.NewForegroundWriter("a"))
	chunkSizedObject := schema.Object{Key: strings.Repeat("k", planChunkBytes/2)}
	objects := slices.Repeat([]schema.Object{chunkSizedObject}, chunksPerCommit)
	incompressible := make([]byte, ownTopicLimit)
	_, _ = rand.Read(incompressible) // it never fails
	objects = append(objects, schema.Object{Key: hex.EncodeToString(incompressible)})
	if err := writer.SavePlan(f.ctx, "a", new(schema.Plan), objects); !errors.Is(err, kerr.MessageTooLarge) {
		t.Fatalf("got %v, expected the second commit to fail", err)
	}
	if count := len(writer.BuildPlanTombstones("a")); count != chunksPerCommit {
		t.Errorf("got %d tombstones for a run with no plan, expected %d", count, chunksPerCommit)
	}

	kafkatest.RequireNoError(t, writer.SavePlan(f.ctx, "a", new(schema.Plan), objects[:1]))
	if count := len(writer.BuildPlanTombstones("a")); count != chunksPerCommit {
		t.Errorf("got %d tombstones after a shorter plan, expected %d", count, chunksPerCommit)
	}
}
