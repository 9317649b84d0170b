package erase

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/eventreplay/replay/filter"
	"github.com/eventreplay/replay/internal/archive"
	"github.com/eventreplay/replay/internal/archive/erasure"
	"github.com/eventreplay/replay/internal/catalog/summary"
	"github.com/eventreplay/replay/internal/eventjson"
	"github.com/eventreplay/replay/internal/record"
)

// subjects holds the users to erase, and what their events reveal. Its inspectors may run concurrently.
type subjects struct {
	users      []erasure.Digest
	userHashes []uint64
	// matcher and filterHashes cover the users, and the links up to the last call to applyNewLinks.
	matcher      *filter.ErasedUsers
	filterHashes []uint64

	mu          sync.Mutex
	links       map[erasure.Link]bool
	hasNewLinks bool
	// sharedIDs holds the linked ids that an event of another user has.
	sharedIDs     map[erasure.Digest]bool
	unsavedEvents erasure.EventSet
}

// newSubjects keeps those of recordedLinks that belong to userIDs.
func newSubjects(userIDs []string, recordedLinks []erasure.Link) *subjects {
	s := &subjects{links: map[erasure.Link]bool{}, sharedIDs: map[erasure.Digest]bool{}, unsavedEvents: erasure.EventSet{}}
	isUser := map[erasure.Digest]bool{}
	for _, userID := range userIDs {
		digest := erasure.ComputeDigest([]byte(userID))
		if !isUser[digest] {
			isUser[digest] = true
			s.users = append(s.users, digest)
			s.userHashes = append(s.userHashes, summary.HashUserID([]byte(userID)))
		}
	}
	for _, link := range recordedLinks {
		if isUser[link.User] {
			s.links[link] = true
		}
	}
	s.buildMatcher()
	return s
}

func (s *subjects) listLinks() []erasure.Link { return slices.Collect(maps.Keys(s.links)) }

func (s *subjects) countLinkedIDs() int {
	ids := map[erasure.Digest]bool{}
	for link := range s.links {
		ids[link.ID] = true
	}
	return len(ids)
}

func (s *subjects) buildMatcher() {
	s.matcher = erasure.NewErasedUsers(s.users, s.listLinks())
	s.filterHashes = slices.Clone(s.userHashes)
	for link := range s.links {
		s.filterHashes = append(s.filterHashes, link.FilterHash)
	}
}

// applyNewLinks reports whether there were any. No inspector may be in use.
func (s *subjects) applyNewLinks() bool {
	if !s.hasNewLinks {
		return false
	}
	s.hasNewLinks = false
	s.buildMatcher()
	return true
}

func (s *subjects) saveEvents(ctx context.Context, a *archive.Archive) error {
	err := s.unsavedEvents.Save(ctx, a)
	clear(s.unsavedEvents)
	return err
}

// newObserver returns an inspector that collects links, shared ids and erased events.
func (s *subjects) newObserver() *erasure.Inspector {
	inspector := &erasure.Inspector{Users: s.matcher, OnErased: s.observeErased}
	if len(s.filterHashes) > len(s.userHashes) {
		inspector.OnKept = s.observeKept
	}
	return inspector
}

// observeErased links ids only through an event whose user id is erased, so links are not transitive.
func (s *subjects) observeErased(event *record.Item) {
	if !archive.HasFields(event) {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unsavedEvents.AddEvent(event)
	ids := event.Identities()
	userIndex := slices.IndexFunc(ids[:eventjson.MaxPathsPerField], s.matcher.IsUser)
	if userIndex < 0 {
		return
	}
	for _, id := range ids[eventjson.MaxPathsPerField:] {
		if id == nil || s.matcher.IsUser(id) {
			continue
		}
		link := erasure.Link{User: erasure.ComputeDigest(ids[userIndex]), ID: erasure.ComputeDigest(id), FilterHash: summary.HashUserID(id)}
		s.hasNewLinks = s.hasNewLinks || !s.links[link]
		s.links[link] = true
	}
}

func (s *subjects) observeKept(event *record.Item) {
	ids := event.Identities()
	for _, id := range ids[eventjson.MaxPathsPerField:] {
		if s.matcher.IsLinkedID(id) {
			s.mu.Lock()
			s.sharedIDs[erasure.ComputeDigest(id)] = true
			s.mu.Unlock()
		}
	}
}
