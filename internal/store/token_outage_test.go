package store_test

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/eventreplay/replay/internal/store"
	"github.com/eventreplay/replay/internal/storeurl"
)

func TestOpen_DistinguishesTokenOutageFromRejection(t *testing.T) {
	useTokenService := map[storeurl.Kind]func(t *testing.T, tokenURL string){
		storeurl.GCS: func(t *testing.T, tokenURL string) {
			file := filepath.Join(t.TempDir(), "key.json")
			if err := os.WriteFile(file, []byte(generateServiceAccountKey(t, "service_account", tokenURL)), 0o600); err != nil {
				t.Fatal(err)
			}
			t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", file)
		},
		storeurl.Azure: func(t *testing.T, tokenURL string) { // App Service's variables replace the instance metadata service
			t.Setenv("AZURE_TOKEN_CREDENTIALS", "ManagedIdentityCredential")
			t.Setenv("IDENTITY_ENDPOINT", tokenURL)
			t.Setenv("IDENTITY_HEADER", "test")
		},
	}
	for kind, configure := range useTokenService {
		for status, expectedErr := range map[int]error{http.StatusServiceUnavailable: nil, http.StatusUnauthorized: store.ErrCredentials} {
			t.Run(fmt.Sprint(kind, " ", status), func(t *testing.T) {
				var requestCount atomic.Int32
				tokenURL := startServer(t, func(w http.ResponseWriter, _ *http.Request) {
					requestCount.Add(1)
					w.Header().Set("Retry-After-Ms", "1") // shortens the backoff of Azure's SDK
					w.WriteHeader(status)
				})
				configure(t, tokenURL)
				endpoint := strings.Replace(tokenURL, "http://", "https://", 1) // Open sends it no request
				opened, err := store.Open(t.Context(), storeurl.Location{Kind: kind, Bucket: bucket, Endpoint: endpoint}, nil)
				if err == nil {
					defer opened.Close()
				}
				if !errors.Is(err, expectedErr) || requestCount.Load() == 0 {
					t.Errorf("got %v after %d token requests, expected %v", err, requestCount.Load(), expectedErr)
				}
			})
		}
	}
}
