package filter

import (
	"github.com/eventreplay/replay/internal/record"
	"github.com/eventreplay/replay/internal/schema"
)

// idScopes holds scopes.userIds and scopes.messageIds.
type idScopes struct{ userIDs, messageIDs nameSet }

func newIDScopes(userIDs, messageIDs []string) idScopes {
	keepID := func(id string) string { return id }
	return idScopes{userIDs: newNameSet(userIDs, keepID), messageIDs: newNameSet(messageIDs, keepID)}
}

func (s *idScopes) isEmpty() bool { return len(s.userIDs)+len(s.messageIDs) == 0 }

// decide returns the decision that filters item, or else [record.Accepted]. An item without the id is filtered.
func (s *idScopes) decide(item *record.Item) record.Decision {
	if len(s.userIDs) > 0 && !s.matchesUser(item) {
		return record.OtherUser
	}
	if len(s.messageIDs) > 0 && !s.messageIDs[string(item.MessageID())] {
		return record.OtherMessage
	}
	return record.Accepted
}

func (s *idScopes) matchesUser(item *record.Item) bool {
	for _, id := range item.Identities() {
		if id != nil && s.userIDs[string(id)] {
			return true
		}
	}
	return false
}

// observeIDs matches the ids of an item that has passed every scope before `where`. No pruned object has such an item.
func (t *MatchTracker) observeIDs(pending *pendingMatches, item *record.Item) {
	for _, id := range item.Identities() {
		if pending.ids.userIDs[string(id)] {
			t.markMatched(string(id), schema.UserIDsScope)
		}
	}
	if id := item.MessageID(); pending.ids.messageIDs[string(id)] {
		t.markMatched(string(id), schema.MessageIDsScope)
	}
}
