package kafka

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"os"
	"strings"
	"sync"
	"time"

	awssdk "github.com/aws/aws-sdk-go-v2/aws"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/aws"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/eventreplay/replay/config"
)

const connectTimeout = 10 * time.Second

func isTLSEnabled(settings config.Kafka) bool {
	return settings.TLS != (config.TLS{}) || settings.SASL.Mechanism == config.MSKIAM
}

// newDialer returns a dialer that reads its TLS files for each connection, so certificates can rotate.
// It also reads the files once itself, so an invalid setting fails at startup.
func newDialer(settings config.Kafka) (dialFunc, error) {
	netDialer := &net.Dialer{Timeout: connectTimeout}
	if !isTLSEnabled(settings) {
		return netDialer.DialContext, nil
	}
	if _, err := loadTLSConfig(settings.TLS); err != nil {
		return nil, err
	}
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		tlsConfig, err := loadTLSConfig(settings.TLS)
		if err != nil {
			return nil, err
		}
		dialer := tls.Dialer{NetDialer: netDialer, Config: tlsConfig}
		return dialer.DialContext(ctx, network, address)
	}, nil
}

// buildSASLOptions returns options that read the password file for each connection. Like [newDialer], it also reads it once itself.
func buildSASLOptions(settings config.Kafka) (options []kgo.Opt, err error) {
	if settings.SASL.Mechanism != "" {
		_, err = readPassword(settings.SASL)
		options = append(options, kgo.SASL(newSASLMechanism(settings.SASL)))
	}
	return options, err
}

func loadTLSConfig(settings config.TLS) (*tls.Config, error) {
	c := &tls.Config{ServerName: settings.ServerName, InsecureSkipVerify: settings.InsecureSkipVerify}
	if settings.CAFile != "" {
		pem, err := os.ReadFile(settings.CAFile)
		if err != nil {
			return nil, config.Invalid("kafka.tls.caFile", "%v", err)
		}
		c.RootCAs = x509.NewCertPool()
		if !c.RootCAs.AppendCertsFromPEM(pem) {
			return nil, config.Invalid("kafka.tls.caFile", "%s contains no PEM certificate", settings.CAFile)
		}
	}
	if settings.CertFile != "" {
		certificate, err := tls.LoadX509KeyPair(settings.CertFile, settings.KeyFile)
		if err != nil {
			return nil, config.Invalid("kafka.tls.certFile and keyFile", "%v", err)
		}
		c.Certificates = []tls.Certificate{certificate}
	}
	return c, nil
}

func readPassword(settings config.SASL) (string, error) {
	if settings.PasswordFile == "" {
		return settings.Password, nil
	}
	data, err := os.ReadFile(settings.PasswordFile)
	if err != nil {
		return "", config.Invalid("kafka.sasl.passwordFile", "%v", err)
	}
	return strings.TrimRight(string(data), "\r\n"), nil
}

func newSASLMechanism(settings config.SASL) sasl.Mechanism {
	scramAuth := func(context.Context) (scram.Auth, error) {
		password, err := readPassword(settings)
		return scram.Auth{User: settings.Username, Pass: password}, err
	}
	switch settings.Mechanism {
	case config.Scram256:
		return scram.Sha256(scramAuth)
	case config.Scram512:
		return scram.Sha512(scramAuth)
	case config.OAuthBearer:
		return newOAuthMechanism(settings)
	case config.MSKIAM:
		return newMSKIAMMechanism()
	}
	return plain.Plain(func(context.Context) (plain.Auth, error) {
		password, err := readPassword(settings)
		return plain.Auth{User: settings.Username, Pass: password}, err
	})
}

func newOAuthMechanism(settings config.SASL) sasl.Mechanism {
	extensions := map[string]string{}
	for _, extension := range settings.Extensions {
		name, value, _ := strings.Cut(extension, "=")
		extensions[name] = value
	}
	cache := &tokenCache{settings: settings}
	return oauth.Oauth(func(ctx context.Context) (oauth.Auth, error) {
		auth, err := cache.authenticate(ctx)
		auth.Extensions = extensions
		return auth, err
	})
}

// tokenCache shares one OAuth token among all connections for the first half of its
// lifetime, because a broker ends a session when its token expires.
type tokenCache struct {
	settings config.SASL

	mu      sync.Mutex
	token   string
	renewAt time.Time
}

func (c *tokenCache) authenticate(ctx context.Context) (oauth.Auth, error) {
	secret, err := readPassword(c.settings)
	if err != nil || c.settings.TokenURL == "" {
		return oauth.Auth{Token: secret}, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if now := time.Now(); !now.Before(c.renewAt) {
		ctx, cancel := context.WithTimeout(ctx, connectTimeout)
		defer cancel()
		grant := clientcredentials.Config{ClientID: c.settings.Username, ClientSecret: secret, TokenURL: c.settings.TokenURL, Scopes: c.settings.Scopes}
		token, err := grant.Token(ctx)
		if err != nil {
			return oauth.Auth{}, fmt.Errorf("get a token from kafka.sasl.tokenUrl: %w", err)
		}
		c.token = token.AccessToken
		c.renewAt = now.Add(token.Expiry.Sub(now) / 2) // in the past if the token has no expiry
	}
	return oauth.Auth{Token: c.token}, nil
}

func newMSKIAMMechanism() sasl.Mechanism {
	loadConfig := sync.OnceValues(func() (awssdk.Config, error) { return awsconfig.LoadDefaultConfig(context.Background()) })
	return aws.ManagedStreamingIAM(func(ctx context.Context) (aws.Auth, error) {
		awsConfig, err := loadConfig()
		if err != nil {
			return aws.Auth{}, err
		}
		c, err := awsConfig.Credentials.Retrieve(ctx)
		return aws.Auth{AccessKey: c.AccessKeyID, SecretKey: c.SecretAccessKey, SessionToken: c.SessionToken}, err
	})
}
