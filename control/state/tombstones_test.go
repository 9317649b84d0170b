package state

import (
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/eventreplay/replay/internal/kafka/kafkatest"
	"github.com/eventreplay/replay/internal/schema"
)

func TestView_DeletesKeysWhoseTombstonesWereCompacted(t *testing.T) {
	ctx, c := kafkatest.Start(t)
	_, err := c.Admin.CreateTopic(ctx, 2, 1, map[string]*string{"cleanup.policy": new("compact"), "delete.retention.ms": new("1")}, stateTopic)
	kafkatest.RequireNoError(t, err)
	newSecretRecord := func(id string) *kgo.Record {
		return newStateRecord(LeaderPartition, SecretKey(id).Set(&schema.EncryptedSecret{ID: id}))
	}
	c.Write("", newSecretRecord("deleted"), newSecretRecord("kept"), newStateRecord(ForegroundPartition, RunKeys("a").Record().Set(&schema.Run{ID: "a"})))

	var isDisconnected atomic.Bool
	blocked := make(chan struct{})
	reconnected := make(chan struct{})
	view, err := OpenView(ctx, c.Cluster, settings.Namespace)
	kafkatest.RequireNoError(t, err)
	defer view.Close()
	kafkatest.RequireNoError(t, view.LoadTombstoneRetention(ctx, c.Cluster, settings.Namespace))
	c.Fake.ControlKey(kmsg.Fetch.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		if isDisconnected.CompareAndSwap(false, true) {
			close(blocked)
			c.Fake.SleepControl(func() { <-reconnected })
		}
		return nil, nil, false
	})
	<-blocked
	tombstone := newStateRecord(LeaderPartition, SecretKey("deleted").Delete())
	tombstone.Timestamp = time.Now().Add(-time.Second)
	c.Write("", tombstone, newSecretRecord("later"))
	c.Fake.Compact()
	close(reconnected)

	kafkatest.RequireNoError(t, view.WaitUntil(ctx, func() bool { return SecretKey("later").Exists(view) }))
	if ids := view.ListSecretIDs(); !slices.Equal(ids, []string{"kept", "later"}) {
		t.Errorf("the view has the secrets %v, expected kept and later", ids)
	}
	if view.FindRun("a") == nil {
		t.Error("the view has lost a key of another partition")
	}
}
