package harness

import (
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
)

// Console is a replayctl that serves the web console.
type Console struct {
	*Program
	// URL is what the program printed, with any token. Origin is its scheme, host and port.
	URL, Origin string

	client http.Client
}

// StartConsole starts replayctl with args, such as "ui", and returns once it has responded at its URL.
func (d *Deployment) StartConsole(args ...string) *Console {
	d.t.Helper()
	c := &Console{Program: d.Start("replayctl", args...)}
	d.WaitUntil("the console's URL", func() bool {
		if c.Exited() {
			d.t.Fatalf("the console has exited\n%s", c)
		}
		return strings.HasSuffix(c.Stdout(), "\n")
	})
	c.URL = strings.TrimSpace(c.Stdout())
	parsed, err := url.Parse(c.URL)
	RequireNoError(d.t, err)
	c.Origin = "http://" + parsed.Host
	c.client.Jar, err = cookiejar.New(nil)
	RequireNoError(d.t, err)
	c.Get(parsed.RequestURI())
	return c
}

// Get returns the status and body of a page, after any redirect.
func (c *Console) Get(path string) (status int, body string) {
	c.d.t.Helper()
	response, err := c.client.Get(c.Origin + path)
	RequireNoError(c.d.t, err)
	defer func() { _ = response.Body.Close() }()
	data, err := io.ReadAll(response.Body)
	RequireNoError(c.d.t, err)
	return response.StatusCode, string(data)
}

// Post submits a form, and returns the path of the page that it leads to. It ends the test unless that has status 200.
func (c *Console) Post(path string, form url.Values) (resultPath string) {
	c.d.t.Helper()
	response, err := c.client.PostForm(c.Origin+path, form)
	RequireNoError(c.d.t, err)
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		body, _ := io.ReadAll(response.Body) // it is only displayed
		c.d.t.Fatalf("POST %s has status %d, expected 200:\n%s", path, response.StatusCode, body)
	}
	return response.Request.URL.Path
}

// WaitForText returns the body of a page once it contains fragment.
func (c *Console) WaitForText(path, fragment string) (body string) {
	c.d.t.Helper()
	c.d.WaitUntil(path+" to contain "+fragment, func() bool {
		_, body = c.Get(path)
		return strings.Contains(body, fragment)
	})
	return body
}
