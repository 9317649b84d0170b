package config

import (
	"fmt"
	"strings"
	"testing"
)

func TestSASL_ValidatesExtensions(t *testing.T) {
	for _, test := range []struct {
		mechanism     string
		extensions    []string
		expectedError string
	}{
		{OAuthBearer, []string{"logicalCluster=lkc-1", "identityPoolId=pool-a,pool-b"}, ""},
		{Plain, []string{"logicalCluster=lkc-1"}, "only to the mechanism OAUTHBEARER"},
		{OAuthBearer, []string{"a=b", "extension_logicalCluster=lkc-1"}, "item 2 is not NAME=VALUE"},
		{OAuthBearer, []string{"a="}, "item 1 is not NAME=VALUE"},
		{OAuthBearer, []string{"auth=b"}, "auth is reserved"},
		{OAuthBearer, []string{"a=b", "a=c"}, "a is reserved or repeated"},
	} {
		settings := Defaults()
		settings.Kafka.SASL = SASL{Mechanism: test.mechanism, Username: "user", Password: "secret", Extensions: test.extensions}
		err := settings.validate()
		if (err == nil) != (test.expectedError == "") || !strings.Contains(fmt.Sprint(err), test.expectedError) {
			t.Errorf("%v gives %v, expected %q", test.extensions, err, test.expectedError)
		}
	}
}
