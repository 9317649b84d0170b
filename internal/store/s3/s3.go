// Package s3 is the backend for Amazon S3 and compatible stores.
package s3

import (
	"context"
	"encoding/base64"
	"io"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	awss3 "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/eventreplay/replay/internal/store/backend"
	"github.com/eventreplay/replay/internal/store/cloudhttp"
	"github.com/eventreplay/replay/internal/storeurl"
)

// Backend accesses one bucket.
type Backend struct {
	client       atomic.Pointer[awss3.Client] // Replaced when a response names another region for the bucket.
	httpClient   *http.Client
	bucket       string
	requestPayer types.RequestPayer
}

var _ backend.Backend = (*Backend)(nil)

// Open obtains credentials for location. The backend sets responded on the endpoint's first response.
func Open(ctx context.Context, location storeurl.Location, responded *atomic.Bool) (*Backend, error) {
	config, err := loadConfig(ctx, location)
	if err != nil {
		return nil, err
	}
	baseClient, ok := config.HTTPClient.(*awshttp.BuildableClient) // Its transport trusts AWS_CA_BUNDLE.
	if !ok {
		baseClient = awshttp.NewBuildableClient()
	}
	b := &Backend{bucket: location.Bucket, httpClient: cloudhttp.NewClient(baseClient.GetTransport(), responded)}
	if location.RequesterPays {
		b.requestPayer = types.RequestPayerRequester
	}
	b.client.Store(awss3.NewFromConfig(config, func(o *awss3.Options) {
		if location.Endpoint != "" {
			o.BaseEndpoint = &location.Endpoint
		}
		o.UsePathStyle = o.BaseEndpoint != nil
		o.HTTPClient = b.httpClient
		o.Retryer = aws.NopRetryer{}
		o.RetryMaxAttempts = 0
		// Many compatible stores reject the SDK's trailing checksums. Uploads send Content-MD5 instead.
		o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
		o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
		o.DisableLogOutputChecksumValidationSkipped = true
	}))
	return b, nil
}

// Stat implements [backend.Backend].
func (b *Backend) Stat(ctx context.Context, key string) (backend.Object, string, error) {
	input := &awss3.HeadObjectInput{Bucket: &b.bucket, Key: &key, RequestPayer: b.requestPayer}
	output, err := b.client.Load().HeadObject(ctx, input)
	if err != nil {
		return backend.Object{}, "", b.classifyHeadError(ctx, key, err)
	}
	archived := isGlacierClass(string(output.StorageClass)) || output.ArchiveStatus != ""
	restored := strings.Contains(aws.ToString(output.Restore), `ongoing-request="false"`)
	object := backend.Object{
		Key:     key,
		Size:    aws.ToInt64(output.ContentLength),
		Version: cloudhttp.UnquoteETag(aws.ToString(output.ETag)),
		Cold:    archived && !restored,
	}
	return object, output.Metadata[backend.CreateTokenKey], nil
}

// Get implements [backend.Backend].
func (b *Backend) Get(ctx context.Context, object backend.Object, offset, end int64) (backend.Download, error) {
	input := &awss3.GetObjectInput{Bucket: &b.bucket, Key: &object.Key, RequestPayer: b.requestPayer}
	if object.Version != "" {
		input.IfMatch = new(cloudhttp.QuoteETag(object.Version))
	}
	if offset > 0 || end > 0 {
		input.Range = new(cloudhttp.FormatRange(offset, end))
	}
	output, err := b.client.Load().GetObject(ctx, input)
	if err != nil {
		return backend.Download{}, b.classifyError(err)
	}
	start, size := cloudhttp.ParseContentRange(aws.ToString(output.ContentRange), output.ContentLength)
	version := cloudhttp.UnquoteETag(aws.ToString(output.ETag))
	return backend.Download{Body: output.Body, Start: start, Size: size, Version: version}, nil
}

// Put implements [backend.Backend].
func (b *Backend) Put(ctx context.Context, key string, body *io.SectionReader, createToken string) (string, error) {
	digest, err := cloudhttp.ComputeMD5(body)
	if err != nil {
		return "", err
	}
	input := &awss3.PutObjectInput{
		Bucket: &b.bucket, Key: &key, RequestPayer: b.requestPayer,
		Body: body, ContentMD5: new(base64.StdEncoding.EncodeToString(digest)),
	}
	if createToken != "" {
		input.IfNoneMatch = new("*")
		input.Metadata = map[string]string{backend.CreateTokenKey: createToken}
	}
	// The signature covers Content-MD5, so a second digest of the body adds nothing. Over TLS, the SDK omits it too.
	output, err := b.client.Load().PutObject(ctx, input, awss3.WithAPIOptions(v4.SwapComputePayloadSHA256ForUnsignedPayloadMiddleware))
	if err != nil {
		return "", b.classifyError(err)
	}
	return cloudhttp.UnquoteETag(aws.ToString(output.ETag)), nil
}

// Delete implements [backend.Backend].
func (b *Backend) Delete(ctx context.Context, key string) error {
	input := &awss3.DeleteObjectInput{Bucket: &b.bucket, Key: &key, RequestPayer: b.requestPayer}
	_, err := b.client.Load().DeleteObject(ctx, input)
	return b.classifyError(err)
}

// Close implements [backend.Backend].
func (b *Backend) Close() error {
	b.httpClient.CloseIdleConnections()
	return nil
}
