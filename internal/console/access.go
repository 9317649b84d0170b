package console

import (
	"crypto/rand"
	"crypto/subtle"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/eventreplay/replay/config"
)

const tokenParameter = "token"

// maxBodyBytes admits the largest spec, with every byte percent-encoded.
const maxBodyBytes = 3*config.MaxDocumentBytes + 64<<10

var securityHeaders = map[string]string{
	"Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
	"Cache-Control":                "no-store",
	"Cross-Origin-Opener-Policy":   "same-origin",
	"Cross-Origin-Resource-Policy": "same-origin",
	"Referrer-Policy":              "same-origin",
	"X-Content-Type-Options":       "nosniff",
}

// accessControl checks the host, origin and token of each request.
type accessControl struct {
	// token is "" for a read-only console.
	token string
	// launchToken is accepted once, because other users of the machine can read the browser's command line.
	launchToken       string
	isLaunchTokenUsed atomic.Bool
	// cookieName contains the port, because a browser sends a host's cookies to all its ports.
	cookieName   string
	address      string
	allowedHosts []string
}

func newAccessControl(listenAddress net.Addr, options Options) *accessControl {
	host, port, _ := net.SplitHostPort(listenAddress.String()) // a TCP address has both
	if net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	a := &accessControl{
		cookieName:   "replay_console_" + port,
		address:      net.JoinHostPort(host, port),
		allowedHosts: append([]string{"localhost"}, options.AllowedHosts...),
	}
	if !options.IsReadOnly {
		a.token = rand.Text()
		a.launchToken = rand.Text()
	}
	return a
}

// FormatURL returns the URL of target, which is a path with an optional query. It includes the token, unless the console is read-only.
func (c *Console) FormatURL(target string) string { return c.access.formatURL(target, c.access.token) }

// FormatLaunchURL is [Console.FormatURL] with a token that is accepted once, for a browser's command line.
func (c *Console) FormatLaunchURL(target string) string {
	return c.access.formatURL(target, c.access.launchToken)
}

func (a *accessControl) formatURL(target, token string) string {
	path, query, _ := strings.Cut(target, "?")
	if token != "" {
		query = strings.TrimPrefix(query+"&"+tokenParameter+"="+token, "&")
	}
	return (&url.URL{Scheme: "http", Host: a.address, Path: path, RawQuery: query}).String()
}

// protect returns a handler that calls next only for a request that passes every check.
func (a *accessControl) protect(next http.Handler) http.Handler {
	next = http.NewCrossOriginProtection().Handler(http.MaxBytesHandler(next, maxBodyBytes))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name, value := range securityHeaders {
			w.Header().Set(name, value)
		}
		host := (&url.URL{Host: r.Host}).Hostname()
		switch {
		case !a.isHostAllowed(host):
			http.Error(w, fmt.Sprintf("The host %q is not allowed. Add it with --allow-host.", host), http.StatusMisdirectedRequest)
		case a.token == "":
			next.ServeHTTP(w, r)
		case r.Method == http.MethodGet && a.acceptToken(r.URL.Query().Get(tokenParameter)):
			a.exchangeToken(w, r)
		case a.hasCookie(r):
			next.ServeHTTP(w, r)
		default:
			http.Error(w, "The token is missing or wrong. Open the URL that replayctl printed when it started.", http.StatusUnauthorized)
		}
	})
}

// isHostAllowed prevents DNS rebinding, which needs a name.
func (a *accessControl) isHostAllowed(host string) bool {
	if _, err := netip.ParseAddr(host); err == nil {
		return true
	}
	return slices.ContainsFunc(a.allowedHosts, func(allowed string) bool { return strings.EqualFold(allowed, host) })
}

func isSameToken(a, b string) bool { return subtle.ConstantTimeCompare([]byte(a), []byte(b)) == 1 }

func (a *accessControl) acceptToken(token string) bool {
	if isSameToken(token, a.launchToken) {
		return !a.isLaunchTokenUsed.Swap(true)
	}
	return isSameToken(token, a.token)
}

func (a *accessControl) hasCookie(r *http.Request) bool {
	return slices.ContainsFunc(r.CookiesNamed(a.cookieName), func(cookie *http.Cookie) bool { return isSameToken(cookie.Value, a.token) })
}

// exchangeToken sets the cookie, and redirects to the same page without the token.
func (a *accessControl) exchangeToken(w http.ResponseWriter, r *http.Request) {
	// With SameSite=Strict, a link from a chat or a web terminal would arrive without the cookie.
	http.SetCookie(w, &http.Cookie{Name: a.cookieName, Value: a.token, Path: "/", HttpOnly: true, SameSite: http.SameSiteLaxMode})
	query := r.URL.Query()
	query.Del(tokenParameter)
	target := url.URL{Path: "/" + strings.TrimLeft(r.URL.Path, "/"), RawQuery: query.Encode()}
	http.Redirect(w, r, target.String(), http.StatusSeeOther)
}
