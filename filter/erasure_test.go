package filter

import (
	"encoding/base64"
	"testing"
	"time"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/internal/record"
)

func TestEvaluator_SuppressesErasedUsers(t *testing.T) {
	rules, err := Compile(new(config.Spec), config.Sink{}, time.Now(), 1<<20)
	if err != nil {
		t.Fatal(err)
	}
	rules.ErasedUsers = new(ErasedUsers)
	for _, userID := range []string{"a@b.example", "7", "two words"} {
		rules.ErasedUsers.AddUser(ComputeDigest([]byte(userID)))
	}
	rules.ErasedUsers.AddLinkedID(ComputeDigest([]byte("tablet")))
	const page = `{"type":"page","writeKey":"k",`
	for text, expected := range map[string]record.Outcome{
		page + `"userId":"a@b.example"}`:                record.Suppressed,
		page + `"userId":7}`:                            record.Suppressed,
		page + `"userId":"other","previousId":"7"}`:     record.Suppressed,
		page + `"anonymousId":"tablet"}`:                record.Suppressed,
		page + `"userId":null,"anonymousId":"tablet"}`:  record.Suppressed,
		page + `"userId":"bob","anonymousId":"tablet"}`: record.Delivered,
		page + `"userId":"tablet"}`:                     record.Delivered,
		`{"userId":"7"}`:                                record.Suppressed,
		`{"userId":"bob","invited":"a@b.example"}`:      record.Rejected,
		`{"userId":"a\u0040b.example",`:                 record.Suppressed,
		`Id":"two words","x`:                            record.Suppressed,
		`{"userId":7,`:                                  record.Suppressed,
		`{"quantity":7,`:                                record.Rejected,
		`sent by a@b.example.`:                          record.Suppressed,
		`sent by aa@b.example`:                          record.Rejected,
		`{"anonymousId":"tablet",`:                      record.Suppressed,
		`{"anonymousId":"tablet","userId":"bob",`:       record.Rejected,
		`{"x":"` + base64.StdEncoding.EncodeToString([]byte(`{"userId":"7"}`)) + `"}`: record.Suppressed,
	} {
		item := &record.Item{Raw: []byte(text)}
		if !item.Parse(item.Raw) {
			item.Decision = record.InvalidJSON
		}
		result := rules.NewEvaluator("").Evaluate(item)
		if outcome := result.Decision.Outcome(); outcome != expected {
			t.Errorf("%s is %s, expected %s", text, outcome, expected)
		}
		if expected != record.Delivered && rules.ErasedUsers.SearchText(result.Value) {
			t.Errorf("the result of %s has the value %s", text, result.Value)
		}
	}
}
