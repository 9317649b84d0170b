package hint

import (
	"strings"
	"testing"

	"github.com/eventreplay/replay/internal/eventjson"
)

func TestDescribe_SuggestsFix(t *testing.T) {
	for _, c := range []struct {
		event, field string
		mapping      *eventjson.Mapping
		expected     string
	}{
		{`{"id":"e1","ts":"2026-07-03T09:00:01Z","tenant":"acme","name":"purchase","user":{"id":1}}`, "type", nil,
			"add --map messageId=id --map time=ts --map name=name --map writeKey=tenant --map userId=user.id (in a spec, " +
				"sourceConfig.mapping: {messageId: id, time: ts, name: name, writeKey: tenant, userId: user.id})"},
		{`{"type":"order","time":12,"item":{"id":1,"name":"x"},"meta":{"created_at":1783072800}}`, "writeKey", nil,
			"add --map time=meta.created_at --map name=type ("},
		{`{"$(x)":{"user_id":1}}`, "type", nil, "add --map messageId=PATH --map time=PATH ("},
		{`{"type":"track","userId":"u"}`, "writeKey", nil, "add --default-write-key KEY"},
		{`{"type":"track","write_key":"w"}`, "writeKey", nil, "add --map writeKey=write_key ("},
		{`{"type":"track","writeKey":"w"}`, eventjson.MissingUser, nil, "add --map userId=PATH ("},
		{`{"id":1,"ts":1783072800}`, "time", new(eventjson.Mapping), "add --map time=ts ("},
	} {
		if actual := Describe([]byte(c.event), c.field, c.mapping).Fix; !strings.HasPrefix(actual, c.expected) {
			t.Errorf("%s:\n     got %s\nexpected %s", c.event, actual, c.expected)
		}
	}
}

func TestDescribe_LimitsMembers(t *testing.T) {
	member := `"` + strings.Repeat("n", 1000) + `":1`
	members := Describe([]byte("{"+strings.Repeat(member+",", 100)+member+"}"), "type", nil).Members
	if len(members) != maxListedMembers+1 || len(members[0]) > 2*maxNameBytes {
		t.Errorf("got %d members of %d bytes, expected both to be limited", len(members), len(members[0]))
	}
}

func TestDescribe_IgnoresOmittedEvent(t *testing.T) {
	if actual := Describe(nil, "type", nil); actual != nil {
		t.Errorf("got %+v, expected nil", actual)
	}
}
