package filter

import (
	"testing"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/internal/record"
)

func TestEvaluator_AppliesIDScopes(t *testing.T) {
	rules := mustCompile(t, `sourceConfig: {defaultWriteKey: web, scopes: {userIds: [u1, "42"], messageIds: [m1]}}`, config.Sink{})
	for line, expected := range map[string]record.Decision{
		`{"type":"page","messageId":"m1","userId":"u1"}`:                    record.Accepted,
		`{"type":"page","messageId":"m1","userId":42}`:                      record.Accepted,
		`{"type":"page","messageId":"m1","userId":"u2","anonymousId":"u1"}`: record.Accepted,
		`{"type":"alias","messageId":"m1","userId":"u2","previousId":"u1"}`: record.Accepted,
		`{"type":"page","messageId":"m1","userId":"U1"}`:                    record.OtherUser,
		`{"type":"page","messageId":"m1"}`:                                  record.OtherUser,
		`{"type":"page","messageId":"m2","userId":"u1"}`:                    record.OtherMessage,
		`{"type":"page","userId":"u1"}`:                                     record.OtherMessage,
		`{"messageId":"m1","userId":"u1"}`:                                  record.MissingField,
	} {
		if actual := evaluateLine(t, rules, line).Decision; actual != expected {
			t.Errorf("%s: got %q, expected %q", line, actual.Reason(), expected.Reason())
		}
	}
}
