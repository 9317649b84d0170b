package kafka

import (
	"strings"
	"testing"

	"github.com/eventreplay/replay/config"
)

func TestFormatGrantHint_MatchesMechanism(t *testing.T) {
	for mechanism, expected := range map[string]string{
		config.Scram512: "kafka-acls.sh --add --allow-principal User:replayd --operation Write --transactional-id replay. --resource-pattern-type prefixed",
		config.MSKIAM:   "add transactional-id replay.* to the role's IAM policy",
	} {
		cluster := &Cluster{settings: config.Kafka{SASL: config.SASL{Mechanism: mechanism, Username: "replayd"}}}
		hint := cluster.FormatGrantHint("transactional-id", "replay.*", "Write")
		namesACLCommand := strings.Contains(hint, "kafka-acls")
		if !strings.Contains(hint, expected) || (mechanism == config.MSKIAM && namesACLCommand) {
			t.Errorf("under %s the hint is %q, expected only %q", mechanism, hint, expected)
		}
	}
}
