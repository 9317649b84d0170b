//go:build integration

package e2e

import (
	"encoding/base64"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/eventreplay/replay/test/harness"
	"github.com/eventreplay/replay/test/oracle"
	"github.com/eventreplay/replay/test/stack"
)

// securedBroker is a broker with TLS, SASL and the authorizer.
type securedBroker struct {
	*stack.Kafka
	caFile, certFile, keyFile string
}

func TestSecuredBroker_AuthenticatesAndAuthorizes(t *testing.T) {
	t.Parallel()
	broker, err := stack.NewCertificate("broker")
	harness.RequireNoError(t, err)
	client, err := stack.NewCertificate("service")
	harness.RequireNoError(t, err)
	kafka, err := stack.StartKafka(t.Context(), stack.SecuredKafka(broker, client, "service", "admin", "viewer"))
	harness.RequireNoError(t, err)
	t.Cleanup(kafka.Close)
	dir := t.TempDir()
	s := &securedBroker{
		Kafka:    kafka,
		caFile:   harness.WriteFile(t, dir, "ca.pem", broker.PEM),
		certFile: harness.WriteFile(t, dir, "cert.pem", client.PEM),
		keyFile:  harness.WriteFile(t, dir, "key.pem", client.KeyPEM),
	}

	t.Run("accepts each authentication mechanism", s.testAuthentication)
	t.Run("an authentication error names the setting", s.testAuthenticationErrors)
	t.Run("the documented ACLs suffice", s.testDocumentedACLs)
	t.Run("an authorization error names the missing ACL", s.testMissingACLs)
	t.Run("an export needs only Read on its topic", s.testExportWithReadACL)
	t.Run("the console has only the permissions of its user", s.testConsoleOfViewer)
}

func (s *securedBroker) newDeployment(t *testing.T) *harness.Deployment {
	t.Parallel()
	return harness.NewOn(t, harness.Servers{Broker: s.Addr(), Store: harness.GetSharedServers().Store})
}

// useListener configures the programs that start afterwards to use listener.
func (s *securedBroker) useListener(d *harness.Deployment, listener string, tls, sasl harness.Document) {
	d.Settings["kafka"] = harness.Document{"brokers": []string{s.ListenerAddr(listener)}, "tls": tls, "sasl": sasl}
}

func newSASLSettings(mechanism, user, password string) harness.Document {
	return harness.Document{"mechanism": mechanism, "username": user, "password": password}
}

func newUnsignedToken(user string) string {
	encode := base64.RawURLEncoding.EncodeToString
	header := encode([]byte(`{"alg":"none"}`))
	expiry := time.Now().Add(time.Hour).Unix()
	claims := encode(fmt.Appendf(nil, `{"sub":%q,"exp":%d}`, user, expiry))
	return header + "." + claims + "."
}

// newOAuthSettings starts a token issuer that accepts only [stack.Password], and returns SASL settings that use it.
func newOAuthSettings(t *testing.T, password string) harness.Document {
	issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		client, secret, _ := r.BasicAuth()
		if secret == stack.Password && r.FormValue("scope") == "kafka" {
			fmt.Fprintf(w, `{"access_token":%q,"expires_in":3600}`, newUnsignedToken(client))
		} else {
			http.Error(w, `{"error":"invalid_client"}`, http.StatusUnauthorized)
		}
	}))
	t.Cleanup(issuer.Close)
	return newSASLSettings("OAUTHBEARER", "service", password).Set("tokenUrl", issuer.URL).Set("scopes", []string{"kafka"})
}

type connection struct {
	listener  string
	tls, sasl harness.Document
}

func (s *securedBroker) testAuthentication(t *testing.T) {
	d := s.newDeployment(t)
	dir := writeTwoPages(t)
	tlsSettings := harness.Document{"caFile": s.caFile}
	for _, mechanism := range []kadm.ScramMechanism{kadm.ScramSha256, kadm.ScramSha512} {
		credential := kadm.UpsertSCRAM{User: "service", Mechanism: mechanism, Iterations: 4096, Password: stack.Password}
		altered, err := d.Admin.AlterUserSCRAMs(t.Context(), nil, []kadm.UpsertSCRAM{credential})
		harness.RequireNoError(t, err)
		harness.RequireNoError(t, altered.Error())
	}
	for name, c := range map[string]connection{
		"tls":        {stack.TLSListener, tlsSettings, nil},
		"unverified": {stack.TLSListener, harness.Document{"insecureSkipVerify": true}, nil},
		"mtls":       {stack.MutualTLSListener, maps.Clone(tlsSettings).Set("certFile", s.certFile).Set("keyFile", s.keyFile), nil},
		"plain":      {stack.SASLTLSListener, tlsSettings, newSASLSettings("PLAIN", "service", stack.Password)},
		"scram-256":  {stack.SASLListener, nil, newSASLSettings("SCRAM-SHA-256", "service", stack.Password)},
		"scram-512":  {stack.SASLTLSListener, tlsSettings, newSASLSettings("SCRAM-SHA-512", "service", stack.Password)},
		"token":      {stack.SASLListener, nil, newSASLSettings("OAUTHBEARER", "", newUnsignedToken("service"))},
		"token-url":  {stack.SASLTLSListener, tlsSettings, newOAuthSettings(t, stack.Password)},
	} {
		d.NewIngestTopic(1)
		// The documented ACLs of a foreground run.
		entries := readDocumentedACLs(t, d, "service", func(r aclEntry) bool { return r.resourceType != "group" })
		grantACLs(t, d, "service", entries...)
		grantACLs(t, d, "CN=service", entries...)
		s.useListener(d, c.listener, c.tls, c.sasl)
		result := runReplay(d, dir, "--replay-id", name).ExpectExitCode(0).ParseRun()
		d.Verify(result, dir, oracle.Replay{})
	}
}

func (s *securedBroker) testAuthenticationErrors(t *testing.T) {
	d := s.newDeployment(t)
	tlsSettings := harness.Document{"caFile": s.caFile}
	for _, c := range []struct {
		connection
		expectedOutput string
	}{
		{connection{stack.TLSListener, nil, nil}, "kafka.tls"},
		{connection{stack.TLSListener, harness.Document{"enabled": true}, nil}, "unknown authority"},
		{connection{stack.TLSListener, maps.Clone(tlsSettings).Set("serverName", "localhost"), nil}, "localhost"},
		{connection{stack.MutualTLSListener, tlsSettings, nil}, "kafka.tls"},
		{connection{stack.SASLListener, nil, nil}, "kafka.sasl"},
		{connection{stack.SASLListener, nil, newSASLSettings("PLAIN", "service", "wrong")}, "check kafka.sasl"},
		{connection{stack.SASLListener, nil, newSASLSettings("SCRAM-SHA-512", "service", "wrong")}, "check kafka.sasl"},
		{connection{stack.SASLListener, nil, newSASLSettings("OAUTHBEARER", "", "wrong")}, "check kafka.sasl"},
		{connection{stack.SASLListener, nil, newOAuthSettings(t, "wrong")}, "kafka.sasl.tokenUrl"},
	} {
		s.useListener(d, c.listener, c.tls, c.sasl)
		d.RunCtl("list").ExpectExitCode(1).ExpectOutput(c.expectedOutput)
	}
	s.useListener(d, stack.SASLListener, nil, newSASLSettings("PLAIN", "service", "wrong"))
	d.Settings.Set("http.listen", harness.UnusedAddr(t))
	d.Start("replayd").ExpectExitCode(1).ExpectOutput("check kafka.sasl")
}
