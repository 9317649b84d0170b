package httpsink

import (
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/eventreplay/replay/internal/retry"
)

// statusError is a response with a status other than 2xx. It holds no credential.
type statusError struct {
	origin     string
	statusCode int
	body       string // a prefix
	advice     string
	retryAt    time.Time // zero without Retry-After
}

func (e *statusError) Error() string {
	message := fmt.Sprintf("%s answered %d %s", e.origin, e.statusCode, http.StatusText(e.statusCode))
	if e.body != "" {
		message += fmt.Sprintf(": %q", e.body)
	}
	if e.advice != "" {
		message += "; " + e.advice
	}
	return message
}

// Is makes the error match [retry.ErrRetryable] if the same request can succeed later.
func (e *statusError) Is(target error) bool { return target == retry.ErrRetryable && e.isRetryable() }

// isRetryable includes 409, the answer to an Idempotency-Key whose first request is still in progress.
func (e *statusError) isRetryable() bool {
	switch e.statusCode {
	case http.StatusRequestTimeout, http.StatusConflict, http.StatusTooEarly, http.StatusTooManyRequests:
		return true
	}
	return e.statusCode >= http.StatusInternalServerError
}

// refusesContent reports whether the request can succeed with fewer or other events.
func (e *statusError) refusesContent() bool {
	switch e.statusCode {
	case http.StatusBadRequest, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity:
		return true
	}
	return false
}

func (e *statusError) refusesCredentials() bool {
	return e.statusCode == http.StatusUnauthorized || e.statusCode == http.StatusForbidden
}

func (e *statusError) isRedirect() bool { return e.statusCode/100 == 3 }

// parseRetryAfter returns zero unless value is a number of seconds or an HTTP date.
func parseRetryAfter(value string, now time.Time) time.Time {
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil {
		return now.Add(time.Duration(seconds) * time.Second)
	}
	date, _ := http.ParseTime(value) // zero after an error
	return date
}
