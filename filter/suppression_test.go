package filter

import (
	"encoding/base64"
	"fmt"
	"strconv"
	"testing"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/internal/record"
)

func TestEvaluator_OmitsSuppressedUserInUndecodedEnvelope(t *testing.T) {
	for _, spec := range []string{`id: unmapped`, `sourceConfig: {mapping: {userId: uid}}`} {
		rules := mustCompile(t, spec, config.Sink{})
		rules.SuppressedIDs = NewIDSet()
		rules.SuppressedIDs.Add([]byte("deleted"))
		for _, user := range []string{"deleted", "kept"} {
			event := fmt.Sprintf(`{"uid":%q}`, user)
			encoded := base64.StdEncoding.EncodeToString([]byte(event))
			for _, line := range []string{`{"data":` + event + `}`, `{"batch":[` + event + `]}`, `{"data":` + strconv.Quote(event) + `}`, `{"data":"` + encoded + `"}`} {
				result := evaluateLine(t, rules, line)
				isOmitted := result.Value == nil && result.Decision == record.MissingField
				if isOmitted != (user == "deleted") {
					t.Errorf("%s, %s: got %v with the value %s", spec, line, result.Decision.Outcome(), result.Value)
				}
			}
		}
		for _, unreadable := range []string{`{"data":"H4sIAAAAAAAA"}`, `{"message":"INFO {\"uid\":\"deleted\"}"}`} {
			if result := evaluateLine(t, rules, unreadable); result.Value != nil {
				t.Errorf("%s: got the value %s, expected none", spec, result.Value)
			}
		}
	}
}

func TestEvaluator_MisspeltUserPathDeliversNoSuppressedUser(t *testing.T) {
	rules := mustCompile(t, `sourceConfig: {mapping: {messageId: id, userId: actor.Id}}`, config.Sink{})
	rules.SuppressedIDs = NewIDSet()
	rules.SuppressedIDs.Add([]byte("42"))
	for line, expected := range map[string]record.Decision{
		`{"id":"e1","actor":{"id":42}}`:          record.MissingField,
		`{"id":"e2","actor":{"id":7}}`:           record.Accepted,
		`{"id":"e3","actor":{"Id":7},"size":42}`: record.Accepted,
	} {
		if result := evaluateLine(t, rules, line); result.Decision != expected || (result.Value == nil) != (expected != record.Accepted) {
			t.Errorf("%s: got %v with the value %s, expected %v", line, result.Decision.Outcome(), result.Value, expected.Outcome())
		}
	}
}
