package s3

import (
	"context"
	"errors"
	"net/http"
	"regexp"
	"strings"

	awsretry "github.com/aws/aws-sdk-go-v2/aws/retry"
	awss3 "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/eventreplay/replay/internal/store/backend"
	"github.com/eventreplay/replay/internal/store/cloudhttp"
	"github.com/eventreplay/replay/internal/storeurl"
)

// classifyError converts an SDK error to a permanent or transient one, and returns nil for nil.
// If the response names another region for the bucket, it also switches the client to that region.
func (b *Backend) classifyError(err error) error {
	if backend.IsPermanent(err) {
		return err
	}
	failure, ok := errors.AsType[*smithyhttp.ResponseError](err)
	if !ok || failure.Response == nil || failure.HTTPStatusCode() == 0 {
		return err
	}
	var code string
	message := failure.Err.Error()
	if apiError, ok := errors.AsType[smithy.APIError](err); ok {
		code = apiError.ErrorCode()
		message = apiError.ErrorMessage()
	}
	if region := findRedirectRegion(failure.Response, message); region != "" {
		b.setRegion(region)
		return backend.NewTransientError("the bucket is in " + region)
	}
	detail := code + ": " + message
	switch code {
	case "NoSuchBucket":
		return backend.NewPermanentError(backend.ErrNoBucket, "")
	case "InvalidObjectState":
		return backend.NewPermanentError(backend.ErrCold, "")
	case "InvalidAccessKeyId", "SignatureDoesNotMatch", "ExpiredToken", "InvalidToken", "InvalidTokenId", "TokenRefreshRequired",
		"RequestTimeTooSkewed":
		return backend.NewPermanentError(backend.ErrCredentials, detail)
	case "RequestTimeout", "ConditionalRequestConflict", "OperationAborted", "BadDigest", "IncompleteBody", "KMS.ThrottlingException":
		return backend.NewTransientError(detail)
	}
	if isThrottled(err) {
		return backend.NewTransientError(detail)
	}
	if strings.HasPrefix(code, "KMS.") {
		return backend.NewPermanentError(backend.ErrDenied, detail)
	}
	return cloudhttp.ClassifyStatus(failure.HTTPStatusCode(), detail)
}

// classifyHeadError repeats a HEAD that failed permanently as a GET. Only a GET response has the error code
// that distinguishes a missing key from a missing bucket, and a denial from invalid credentials.
func (b *Backend) classifyHeadError(ctx context.Context, key string, headErr error) error {
	headErr = b.classifyError(headErr)
	if !backend.IsPermanent(headErr) {
		return headErr
	}
	download, err := b.Get(ctx, backend.Object{Key: key}, 0, 0)
	if err != nil {
		return err
	}
	_ = download.Body.Close()
	return headErr
}

// isThrottled uses the SDK's list of error codes, because AWS services often throttle with status 400.
func isThrottled(err error) bool {
	return awsretry.IsErrorThrottles(awsretry.DefaultThrottles).IsErrorThrottle(err).Bool()
}

func (b *Backend) setRegion(region string) {
	options := b.client.Load().Options()
	b.client.Store(awss3.New(options, func(o *awss3.Options) { o.Region = region }))
}

// regionInMessage captures the bucket's region in an error message. Opt-in regions use the second form, in which
// us-east-1 is "unspecified".
var regionInMessage = regexp.MustCompile(`expecting '([^']+)'|^The ([a-z0-9-]+) location constraint is incompatible`)

// findRedirectRegion returns the bucket's region if the failed request was signed for another, and otherwise "".
func findRedirectRegion(response *smithyhttp.Response, message string) string {
	if response.StatusCode < http.StatusMultipleChoices || response.StatusCode > http.StatusBadRequest {
		return ""
	}
	region := response.Header.Get("X-Amz-Bucket-Region")
	match := regionInMessage.FindStringSubmatch(message)
	if region == "" && match != nil {
		region = strings.Replace(match[1]+match[2], "unspecified", "us-east-1", 1)
	}
	if !storeurl.IsHostLabel(region) || response.Request == nil {
		return ""
	}
	if strings.Contains(response.Request.Header.Get("Authorization"), "/"+region+"/") {
		return ""
	}
	return region
}
