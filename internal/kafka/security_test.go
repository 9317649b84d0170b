package kafka

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/sasl"

	"github.com/eventreplay/replay/config"
)

// getInitialResponse returns the client's first SASL message. The broker address is only signed; no connection is made.
func getInitialResponse(t *testing.T, mechanism sasl.Mechanism) string {
	t.Helper()
	_, message, err := mechanism.Authenticate(t.Context(), "localhost:9098")
	if err != nil {
		t.Fatal(err)
	}
	return string(message)
}

func TestMSKIAM_SignsWithDefaultCredentialChain(t *testing.T) {
	for name, value := range map[string]string{
		"AWS_ACCESS_KEY_ID": "key-id", "AWS_SECRET_ACCESS_KEY": "secret-key", "AWS_SESSION_TOKEN": "session", "AWS_REGION": "eu-west-1",
		"AWS_EC2_METADATA_DISABLED": "true", "AWS_PROFILE": "", "AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
	} {
		t.Setenv(name, value)
	}
	settings := config.Kafka{SASL: config.SASL{Mechanism: config.MSKIAM}}
	got := getInitialResponse(t, newSASLMechanism(settings.SASL))
	for _, expected := range []string{`"x-amz-credential":"key-id/`, "/eu-west-1/kafka-cluster/", `"x-amz-security-token":"session"`, `"x-amz-signature"`} {
		if !strings.Contains(got, expected) || strings.Contains(got, "secret-key") {
			t.Errorf("got %s, expected %s and no secret key", got, expected)
		}
	}
	if options, err := buildSASLOptions(settings); len(options) != 1 || err != nil || !isTLSEnabled(settings) {
		t.Errorf("got %d options and %v, expected TLS as well as SASL", len(options), err)
	}
}

func TestPasswordFile_IsReadForEachAuthentication(t *testing.T) {
	path := filepath.Join(t.TempDir(), "password")
	mechanism := newSASLMechanism(config.SASL{Mechanism: config.Plain, Username: "user", PasswordFile: path})
	for _, password := range []string{"old", "new"} {
		if err := os.WriteFile(path, []byte(password+"\r\n"), 0o600); err != nil {
			t.Fatal(err)
		}
		if got := getInitialResponse(t, mechanism); got != "\x00user\x00"+password {
			t.Errorf("got %q, expected the password %s", got, password)
		}
	}
}

func TestTokenCache_ReusesOnlyTokenWithKnownExpiry(t *testing.T) {
	for lifetime, expected := range map[int]string{3600: "Bearer token-1", 0: "Bearer token-2"} {
		var issued atomic.Int32
		issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprintf(w, `{"access_token":"token-%d","expires_in":%d}`, issued.Add(1), lifetime)
		}))
		t.Cleanup(issuer.Close)
		mechanism := newSASLMechanism(config.SASL{Mechanism: config.OAuthBearer, Username: "client", Password: "secret", TokenURL: issuer.URL})
		getInitialResponse(t, mechanism)
		if got := getInitialResponse(t, mechanism); !strings.Contains(got, expected) {
			t.Errorf("with a lifetime of %d s, the second initial response is %q, expected %s", lifetime, got, expected)
		}
	}
}

func TestOAuth_SendsExtensions(t *testing.T) {
	settings := config.SASL{Mechanism: config.OAuthBearer, Password: "token", Extensions: []string{"logicalCluster=lkc-1", "identityPoolId=pool-a,pool-b"}}
	const expected = "n,,\x01auth=Bearer token\x01identityPoolId=pool-a,pool-b\x01logicalCluster=lkc-1\x01\x01"
	if got := getInitialResponse(t, newSASLMechanism(settings)); got != expected {
		t.Errorf("got %q, expected %q", got, expected)
	}
}
