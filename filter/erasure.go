package filter

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"regexp"

	"github.com/eventreplay/replay/internal/eventjson"
	"github.com/eventreplay/replay/internal/record"
	"github.com/eventreplay/replay/reader/envelope"
)

// digestPrefix keeps a digest from matching the plain SHA-256 of the same id in another data set.
const digestPrefix = "replay-erasure\x00"

// ComputeDigest returns the fingerprint under which an erased id is stored. Its results must never change.
func ComputeDigest(id []byte) Fingerprint {
	var buffer [128]byte
	sum := sha256.Sum256(append(append(buffer[:0], digestPrefix...), id...))
	return Fingerprint{binary.BigEndian.Uint64(sum[:]), binary.BigEndian.Uint64(sum[8:])}
}

// ErasedUsers decides which records belong to erased users, from the results of [ComputeDigest]. Every addition
// must precede the first lookup; lookups are safe for concurrent use. The zero value is empty.
type ErasedUsers struct {
	userIDs IDSet
	// linkedIDs holds the users' anonymous and previous ids, which other users may share.
	linkedIDs IDSet
}

// AddUser adds the digest of a user id.
func (u *ErasedUsers) AddUser(digest Fingerprint) { u.userIDs.addFingerprint(digest) }

// AddLinkedID adds the digest of an anonymous or previous id of an erased user.
func (u *ErasedUsers) AddLinkedID(digest Fingerprint) { u.linkedIDs.addFingerprint(digest) }

// IsUser reports whether id is that of an erased user.
func (u *ErasedUsers) IsUser(id []byte) bool {
	return len(id) > 0 && u.userIDs.containsFingerprint(ComputeDigest(id))
}

// IsLinkedID reports whether id is an anonymous or previous id of an erased user.
func (u *ErasedUsers) IsLinkedID(id []byte) bool {
	return len(id) > 0 && u.linkedIDs.containsFingerprint(ComputeDigest(id))
}

// MatchesIdentities reports whether ids has an erased user's id, or has a linked id and names no other user.
func (u *ErasedUsers) MatchesIdentities(ids *eventjson.IdentityList) bool {
	namesOtherUser := false
	hasLinkedID := false
	for i, id := range ids {
		if id == nil {
			continue
		}
		digest := ComputeDigest(id)
		switch {
		case u.userIDs.containsFingerprint(digest):
			return true
		case i < eventjson.MaxPathsPerField:
			namesOtherUser = true
		case u.linkedIDs.containsFingerprint(digest):
			hasLinkedID = true
		}
	}
	return hasLinkedID && !namesOtherUser
}

// Matches reports whether item, whose mapping is applied, belongs to an erased user. An item
// without ids is matched by its key and its text, unless its mapping shows that it has no user.
func (u *ErasedUsers) Matches(item *record.Item) bool {
	hasFields := item.Decision == record.Accepted && (item.IsRaw || eventjson.IsObject(item.JSON()))
	if !hasFields {
		return u.IsUser(item.Key) || u.IsLinkedID(item.Key) || u.SearchText(item.Raw)
	}
	ids := item.Identities()
	if !ids.IsEmpty() {
		return u.MatchesIdentities(&ids)
	}
	if IsKnownToLackUser(item) {
		return false
	}
	mayBeOtherEntity := item.Mapping() != nil && isInteger(item.Key) // such as the number of an order
	if !mayBeOtherEntity && (u.IsUser(item.Key) || u.IsLinkedID(item.Key)) {
		return true
	}
	return u.SearchText(item.Raw)
}

// LocatesUser reports whether mapping has a path for the user id or the anonymous id.
func LocatesUser(mapping *eventjson.Mapping) bool {
	return mapping.HasField(eventjson.FieldUserID) || mapping.HasField(eventjson.FieldAnonymousID)
}

// IsKnownToLackUser reports whether item, which has no ids, has a mapping that would locate them and cannot be an envelope.
func IsKnownToLackUser(item *record.Item) bool {
	if !LocatesUser(item.Mapping()) {
		return false
	}
	for name := range item.Members() {
		if envelope.IsContentMember(name) {
			return false
		}
	}
	return true
}

// namedUserPattern matches a member userId that has a value, at any level of escaping.
var namedUserPattern = regexp.MustCompile(`(?i)user_?id\\*"\s*:\s*(\\*"[^"\\]|\d)`)

// SearchText reports whether text, which may be malformed, has an erased user's id as a word or a string,
// or has a linked id and no user id. It also searches JSON within strings, as text or in base64.
func (u *ErasedUsers) SearchText(text []byte) bool {
	search := textSearch{users: u}
	search.scanText(text, 0)
	return search.hasUser || (search.hasLinkedID && !namedUserPattern.Match(text))
}

// textSearch is the state of one call to [ErasedUsers.SearchText].
type textSearch struct {
	users                *ErasedUsers
	hasUser, hasLinkedID bool
}

func (s *textSearch) lookUpID(id []byte) {
	digest := ComputeDigest(id)
	s.hasUser = s.hasUser || s.users.userIDs.containsFingerprint(digest)
	s.hasLinkedID = s.hasLinkedID || s.users.linkedIDs.containsFingerprint(digest)
}

func (s *textSearch) scanText(text []byte, depth int) {
	if depth > maxEmbeddedJSONDepth {
		return
	}
	s.scanWords(text)
	// Splitting at every quote finds the strings of text that starts within one.
	for part := range bytes.SplitSeq(text, []byte(`"`)) {
		if len(part) > 0 && !isInteger(part) {
			s.lookUpID(part)
		}
		decoded, _ := envelope.AppendBase64Decoded(nil, part) // the bytes before an error still reveal their ids
		if bytes.Contains(decoded, []byte(`{"`)) {
			s.scanText(decoded, depth+1)
		}
	}
	if bytes.IndexByte(text, '\\') < 0 {
		return
	}
	for _, literal := range stringLiteralPattern.FindAll(text, -1) {
		if bytes.IndexByte(literal, '\\') >= 0 {
			s.scanText(eventjson.DecodeText(literal), depth+1)
		}
	}
}

var stringLiteralPattern = regexp.MustCompile(`"(?:[^"\\]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*"`)

// scanWords looks up an integer only after a name such as userId, because any other may be a quantity.
func (s *textSearch) scanWords(text []byte) {
	var previous []byte
	for word := range bytes.FieldsFuncSeq(text, isWordSeparator) {
		word = bytes.TrimRight(word, ".")
		if !isInteger(word) || bytes.Contains(bytes.ToLower(previous), []byte("user")) {
			s.lookUpID(word)
		}
		previous = word
	}
}

func isWordSeparator(r rune) bool {
	isAlphanumeric := (r >= '0' && r <= '9') || (r >= 'a' && r <= 'z') || (r >= 'A' && r <= 'Z')
	return !isAlphanumeric && r != '-' && r != '_' && r != '.' && r != '@' && r != '+' && r != '|'
}

func isInteger(text []byte) bool { return len(bytes.Trim(text, "0123456789")) == 0 }
