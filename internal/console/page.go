package console

import (
	"bytes"
	"embed"
	"errors"
	"html/template"
	"io/fs"
	"net/http"
	"path"
	"strings"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/internal/kafka"
)

//go:embed templates static
var files embed.FS

const missingACLTitle = "A Kafka ACL is missing"

// page is the result of a [pageHandler].
type page struct {
	// redirect, if set, replaces the other fields.
	redirect string

	// template is the name of a file in templates/pages, without its extension.
	template string
	// status is zero for 200.
	status int
	Title  string
	// Section is the entry of the navigation bar that the page belongs to.
	Section string
	// IsLive makes the browser request the page again, and apply the differences.
	IsLive bool
	// Content is the data of template.
	Content any

	Namespace  config.Namespace
	IsReadOnly bool
}

type pageHandler func(*http.Request) (*page, error)

// pageError is an error with the status and heading of its page.
type pageError struct {
	status int
	title  string
	cause  error
}

func (e *pageError) Error() string { return e.cause.Error() }

func newNotFoundError(cause error) error {
	return &pageError{status: http.StatusNotFound, title: "Not found", cause: cause}
}

func reportUnknownPage(*http.Request) (*page, error) {
	return nil, newNotFoundError(errors.New("the console has no page at this address"))
}

func refuseRequest(*http.Request) (*page, error) {
	cause := errors.New("a read-only console has no actions and shows no event data; run `replayctl ui` with your own credentials")
	return nil, &pageError{status: http.StatusForbidden, title: "This console is read-only", cause: cause}
}

// errorContent is the content of the page "error".
type errorContent struct {
	Message string
	// IsPost is set if the user can go back to the form.
	IsPost bool
}

// newErrorPage returns a page that, for an error that may pass, replaces itself once the request succeeds.
func newErrorPage(r *http.Request, err error) *page {
	described, isDescribed := errors.AsType[*pageError](err)
	switch {
	case isDescribed:
	case kafka.IsAuthorizationError(err):
		described = &pageError{status: http.StatusForbidden, title: missingACLTitle}
	case errors.As(err, new(*config.Error)):
		described = &pageError{status: http.StatusUnprocessableEntity, title: "The request is invalid"}
	default:
		described = &pageError{status: http.StatusConflict, title: "The request failed"}
	}
	isPost := r.Method == http.MethodPost
	return &page{
		template: "error",
		status:   described.status,
		Title:    described.title,
		IsLive:   !isPost && described.status == http.StatusServiceUnavailable,
		Content:  errorContent{Message: err.Error(), IsPost: isPost},
	}
}

func (c *Console) adaptHandler(handle pageHandler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		result, err := handle(r)
		if err != nil {
			result = newErrorPage(r, err)
		}
		if result.redirect != "" {
			http.Redirect(w, r, result.redirect, http.StatusSeeOther)
			return
		}
		result.Namespace = c.deps.Settings.Namespace
		result.IsReadOnly = c.options.IsReadOnly
		var body bytes.Buffer
		if err := c.pages.templates[result.template].Execute(&body, result); err != nil {
			c.deps.Logger.Error("cannot render a page", "template", result.template, "error", err)
			http.Error(w, "The page cannot be rendered. The console's log has the cause.", http.StatusInternalServerError)
			return
		}
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		if result.status != 0 {
			w.WriteHeader(result.status)
		}
		_, _ = body.WriteTo(w) // the browser has gone
	}
}

// pageSet holds each page's template, which includes the layout and the shared parts.
type pageSet struct{ templates map[string]*template.Template }

// parsePages panics if an embedded template is invalid.
func parsePages() *pageSet {
	shared := template.Must(template.New("layout.html").Funcs(templateFunctions).ParseFS(files, "templates/*.html"))
	pages := &pageSet{templates: map[string]*template.Template{}}
	paths, _ := fs.Glob(files, "templates/pages/*.html") // the pattern is valid
	for _, pagePath := range paths {
		name := strings.TrimSuffix(path.Base(pagePath), ".html")
		pages.templates[name] = template.Must(template.Must(shared.Clone()).ParseFS(files, pagePath))
	}
	return pages
}

func serveStaticFile(w http.ResponseWriter, r *http.Request) {
	http.ServeFileFS(w, r, files, "static/"+path.Base(r.PathValue("name")))
}
