package httpsink

import "github.com/eventreplay/replay/internal/record"

// user is a set of ids that the events of one batch link, as an identify call links an anonymous id to a user id.
type user struct {
	mergedInto *user // as in a disjoint-set forest
	eventCount int

	sequence *sequence
	// requestIndex locates the request with the user's latest event in sequence.
	requestIndex int
}

func (u *user) findRoot() *user {
	for u.mergedInto != nil {
		u = u.mergedInto
	}
	return u
}

// mergeUsers returns the root of the union of two roots. a may be nil. The larger set stays the root, which bounds the depth.
func mergeUsers(a, b *user) *user {
	if a == nil || a == b {
		return b
	}
	if a.eventCount < b.eventCount {
		a, b = b, a
	}
	b.mergedInto = a
	a.eventCount += b.eventCount
	return a
}

// groupByUser returns the user of each event. An event with no id and no key has a user of its own.
func groupByUser(events []record.Record) []*user {
	usersByID := make(map[string]*user, len(events))
	owners := make([]*user, len(events))
	for i := range events {
		e := &events[i]
		ids := [...][]byte{e.UserID, e.AnonymousID}
		if len(e.UserID)+len(e.AnonymousID) == 0 {
			ids[0] = e.Key
		}
		var owner *user
		for _, id := range ids {
			if known := usersByID[string(id)]; known != nil {
				owner = mergeUsers(owner, known.findRoot())
			}
		}
		if owner == nil {
			owner = new(user)
		}
		for _, id := range ids {
			if len(id) > 0 && usersByID[string(id)] == nil {
				usersByID[string(id)] = owner
			}
		}
		owner.eventCount++
		owners[i] = owner
	}
	for i, owner := range owners {
		owners[i] = owner.findRoot()
	}
	return owners
}
