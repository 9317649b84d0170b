package state

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/eventreplay/replay/internal/schema"
)

const (
	runPrefix      = "run/"
	barrierPrefix  = "barrier/"
	historyPrefix  = "history/"
	failurePrefix  = "failure/"
	secretsGroup   = "secret"
	sharedGroup    = "shared"
	cancelGroup    = "cancel"
	reconnectGroup = "reconnect"
	recordName     = "record"
	claimName      = "claim"
)

// Key is the key of a record in the state topic, stored as "group:name".
type Key struct{ Group, Name string }

func (k Key) String() string { return k.Group + ":" + k.Name }

func parseKey(key []byte) Key {
	group, name, _ := strings.Cut(string(key), ":")
	return Key{group, name}
}

// Entry is one write to the state topic. A nil Value deletes the record.
type Entry struct {
	Key   Key
	Value []byte
	// Partition overrides the writer's partition, to replace another writer's record.
	Partition *int32
}

// TypedKey is the key of a record of type T.
type TypedKey[T any] Key

// Set returns the entry that stores value.
func (k TypedKey[T]) Set(value *T) Entry { return Entry{Key: Key(k), Value: schema.Encode(value)} }

// Delete returns the entry that deletes the record.
func (k TypedKey[T]) Delete() Entry { return Entry{Key: Key(k)} }

// Get returns a copy of the record, or nil. A record that cannot be decoded fails the view.
func (k TypedKey[T]) Get(view *View) *T {
	encoded := view.lookUp(Key(k)).value
	if encoded == nil {
		return nil
	}
	value := new(T)
	if err := json.Unmarshal(encoded, value); err != nil {
		view.fail(fmt.Errorf("the state record %s is corrupt: %w", Key(k), err))
		return nil
	}
	return value
}

// GetOrZero is Get with the zero value in place of nil.
func (k TypedKey[T]) GetOrZero(view *View) *T {
	if value := k.Get(view); value != nil {
		return value
	}
	return new(T)
}

// Exists reports whether the view has the record.
func (k TypedKey[T]) Exists(view *View) bool { return view.lookUp(Key(k)).value != nil }

// The keys of the service as a whole.
var (
	ControlPositionKey = TypedKey[schema.ControlPosition]{"service", "control"}
	ServiceInfoKey     = TypedKey[schema.ServiceInfo]{"service", "info"}
	SlotHoldersKey     = TypedKey[schema.SlotHolders]{"service", "slots"}
	// markerKey is a copy of the marker in the plans topic.
	markerKey = TypedKey[schema.ControlPosition]{"service", "marker"}
)

// SecretKey is the key of a stored secret.
func SecretKey(id string) TypedKey[schema.EncryptedSecret] {
	return TypedKey[schema.EncryptedSecret]{secretsGroup, id}
}

// RunKeys provides the keys of the run with this id. A run that is not shared has only slice 0.
type RunKeys string

func (id RunKeys) key(name string) Key { return Key{runPrefix + string(id), name} }

// Record is the key of the run itself.
func (id RunKeys) Record() TypedKey[schema.Run] { return TypedKey[schema.Run](id.key(recordName)) }

// Refusal is the key of a refused command, which does not reserve the id.
func (id RunKeys) Refusal() TypedKey[schema.Run] { return TypedKey[schema.Run](id.key("refusal")) }

// Claim exists if `replayctl run` requested the id first. The leader writes it.
func (id RunKeys) Claim() TypedKey[schema.Claim] { return TypedKey[schema.Claim](id.key(claimName)) }

// History is the key of the commands that the leader, or else the run's foreground process, has seen. It never expires.
func (id RunKeys) History(writer schema.Owner) TypedKey[schema.History] {
	return TypedKey[schema.History](id.key(historyPrefix + string(writer)))
}

// Heartbeat is the key of a foreground run's latest heartbeat.
func (id RunKeys) Heartbeat() TypedKey[schema.Heartbeat] {
	return TypedKey[schema.Heartbeat](id.key("heartbeat"))
}

// CancelRequest exists from a cancel command for a foreground run until the run is cancelled. The leader writes it.
func (id RunKeys) CancelRequest() TypedKey[schema.CancelRequest] {
	return TypedKey[schema.CancelRequest]{cancelGroup, string(id)}
}

// ControlPosition is the key of a foreground run's position in the control topic.
func (id RunKeys) ControlPosition() TypedKey[schema.ControlPosition] {
	return TypedKey[schema.ControlPosition](id.key("control"))
}

// Plan is committed with the last chunk of the run's object list.
func (id RunKeys) Plan() TypedKey[schema.Plan] { return TypedKey[schema.Plan](id.key("plan")) }

// writtenChunkCount is the most chunks that any attempt has committed to the plans topic, even if it stored no plan.
func (id RunKeys) writtenChunkCount() TypedKey[int] { return TypedKey[int](id.key("chunks")) }

// Checkpoint is the key of a slice's cursor and counters.
func (id RunKeys) Checkpoint(slice int) TypedKey[schema.Checkpoint] {
	return TypedKey[schema.Checkpoint](id.key("checkpoint/" + strconv.Itoa(slice)))
}

// Activity is the key of a slice's status.
func (id RunKeys) Activity(slice int) TypedKey[schema.Activity] {
	return TypedKey[schema.Activity](id.key("activity/" + strconv.Itoa(slice)))
}

// Verification is the key of the status of a run's wait for verify.group.
func (id RunKeys) Verification() TypedKey[schema.Verification] {
	return TypedKey[schema.Verification](id.key("verification"))
}

// Failure is the key of an object that could not be read.
func (id RunKeys) Failure(objectIndex int) TypedKey[schema.ObjectFailure] {
	return TypedKey[schema.ObjectFailure](id.key(fmt.Sprintf("%s%08d", failurePrefix, objectIndex)))
}

// SharedLimits exists while the slices of a shared run may have work. It holds the limits that they divide.
func (id RunKeys) SharedLimits() TypedKey[schema.Limits] {
	return TypedKey[schema.Limits]{sharedGroup, string(id)}
}
