// Package azure is the backend for Azure Blob Storage.
package azure

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/streaming"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/bloberror"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"github.com/eventreplay/replay/internal/store/backend"
	"github.com/eventreplay/replay/internal/store/cloudhttp"
	"github.com/eventreplay/replay/internal/storeurl"
)

// Backend accesses one container.
type Backend struct {
	container  *container.Client
	httpClient *http.Client
}

var _ backend.Backend = (*Backend)(nil)

// Open obtains credentials for location. The backend sets responded on the endpoint's first response.
func Open(ctx context.Context, location storeurl.Location, responded *atomic.Bool) (*Backend, error) {
	account, err := resolveStorageAccount(location)
	if err != nil {
		return nil, err
	}
	httpClient := cloudhttp.NewClient(cloudhttp.NewTransport(), responded)
	client, err := account.newContainerClient(ctx, location.Bucket, &container.ClientOptions{
		ClientOptions: policy.ClientOptions{Transport: httpClient, Retry: policy.RetryOptions{MaxRetries: -1}},
	})
	if err != nil {
		return nil, err
	}
	return &Backend{container: client, httpClient: httpClient}, nil
}

// List implements [backend.Backend].
func (b *Backend) List(ctx context.Context, query backend.Query) (backend.Page, error) {
	var marker *string
	if query.PageToken != "" {
		marker = &query.PageToken
	}
	if query.Delimited {
		return b.listHierarchy(ctx, query.Prefix, marker)
	}
	return b.listFlat(ctx, query.Prefix, marker)
}

func (b *Backend) listFlat(ctx context.Context, prefix string, marker *string) (backend.Page, error) {
	pager := b.container.NewListBlobsFlatPager(&container.ListBlobsFlatOptions{Prefix: &prefix, Marker: marker})
	response, err := pager.NextPage(ctx)
	if err != nil {
		return backend.Page{}, classifyError(err)
	}
	if response.Segment == nil {
		return backend.Page{}, cloudhttp.ErrNotListing
	}
	return convertPage(response.Segment.BlobItems, nil, response.NextMarker), nil
}

func (b *Backend) listHierarchy(ctx context.Context, prefix string, marker *string) (backend.Page, error) {
	pager := b.container.NewListBlobsHierarchyPager("/", &container.ListBlobsHierarchyOptions{Prefix: &prefix, Marker: marker})
	response, err := pager.NextPage(ctx)
	if err != nil {
		return backend.Page{}, classifyError(err)
	}
	if response.Segment == nil {
		return backend.Page{}, cloudhttp.ErrNotListing
	}
	return convertPage(response.Segment.BlobItems, response.Segment.BlobPrefixes, response.NextMarker), nil
}

func convertPage(items []*container.BlobItem, prefixes []*container.BlobPrefix, nextMarker *string) backend.Page {
	page := backend.Page{Objects: make([]backend.Object, 0, len(items)), NextPageToken: valueOrZero(nextMarker)}
	for _, item := range items {
		properties := valueOrZero(item.Properties)
		if valueOrZero(properties.ResourceType) == "directory" { // Data Lake accounts list their directories as blobs.
			continue
		}
		page.Objects = append(page.Objects, backend.Object{
			Key:     valueOrZero(item.Name),
			Size:    valueOrZero(properties.ContentLength),
			Version: convertETag(properties.ETag),
			Cold:    valueOrZero(properties.AccessTier) == blob.AccessTierArchive,
		})
	}
	for _, prefix := range prefixes {
		page.Prefixes = append(page.Prefixes, valueOrZero(prefix.Name))
	}
	return page
}

func convertETag(etag *azcore.ETag) string { return cloudhttp.UnquoteETag(string(valueOrZero(etag))) }

// Stat implements [backend.Backend].
func (b *Backend) Stat(ctx context.Context, key string) (backend.Object, string, error) {
	response, err := b.container.NewBlobClient(key).GetProperties(ctx, nil)
	if err != nil {
		return backend.Object{}, "", classifyError(err)
	}
	metadata := make(map[string]string, len(response.Metadata))
	for name, value := range response.Metadata {
		metadata[strings.ToLower(name)] = valueOrZero(value)
	}
	if metadata["hdi_isfolder"] == "true" {
		return backend.Object{}, "", backend.NewPermanentError(backend.ErrNotFound, "the key names a directory")
	}
	object := backend.Object{
		Key:     key,
		Size:    valueOrZero(response.ContentLength),
		Version: convertETag(response.ETag),
		Cold:    valueOrZero(response.AccessTier) == string(blob.AccessTierArchive),
	}
	return object, metadata[backend.CreateTokenKey], nil
}

// Get implements [backend.Backend].
func (b *Backend) Get(ctx context.Context, object backend.Object, offset, end int64) (backend.Download, error) {
	// With If-Match, a deleted blob would be reported as changed. The caller compares the versions instead.
	options := &blob.DownloadStreamOptions{Range: blob.HTTPRange{Offset: offset}}
	if end > 0 {
		options.Range.Count = end - offset
	}
	response, err := b.container.NewBlobClient(object.Key).DownloadStream(ctx, options)
	if err != nil {
		return backend.Download{}, classifyError(err)
	}
	start, size := cloudhttp.ParseContentRange(valueOrZero(response.ContentRange), response.ContentLength)
	return backend.Download{Body: response.Body, Start: start, Size: size, Version: convertETag(response.ETag)}, nil
}

// Put implements [backend.Backend].
func (b *Backend) Put(ctx context.Context, key string, body *io.SectionReader, createToken string) (string, error) {
	digest, err := cloudhttp.ComputeMD5(body)
	if err != nil {
		return "", err
	}
	options := &blockblob.UploadOptions{TransactionalValidation: blob.TransferValidationTypeMD5(digest)}
	if createToken != "" {
		options.Metadata = map[string]*string{backend.CreateTokenKey: &createToken}
		options.AccessConditions = &blob.AccessConditions{
			ModifiedAccessConditions: &blob.ModifiedAccessConditions{IfNoneMatch: new(azcore.ETagAny)},
		}
	}
	response, err := b.container.NewBlockBlobClient(key).Upload(ctx, streaming.NopCloser(body), options)
	if err != nil {
		return "", classifyError(err)
	}
	return convertETag(response.ETag), nil
}

// Delete implements [backend.Backend].
func (b *Backend) Delete(ctx context.Context, key string) error {
	options := &blob.DeleteOptions{DeleteSnapshots: new(blob.DeleteSnapshotsOptionTypeInclude)}
	_, err := b.container.NewBlobClient(key).Delete(ctx, options)
	return classifyError(err)
}

// Close implements [backend.Backend].
func (b *Backend) Close() error {
	b.httpClient.CloseIdleConnections()
	return nil
}

// classifyError converts an SDK error to a permanent or transient one, and returns nil for nil. It keeps only
// the error code, because the SDK's message contains the request and the response.
func classifyError(err error) error {
	if isAuthenticationRejected(err) {
		return backend.NewPermanentError(backend.ErrCredentials, cloudhttp.CollapseWhitespace(err.Error()))
	}
	failure, ok := errors.AsType[*azcore.ResponseError](err)
	if !ok {
		return err
	}
	switch bloberror.Code(failure.ErrorCode) {
	case bloberror.ContainerNotFound, bloberror.ContainerBeingDeleted:
		return backend.NewPermanentError(backend.ErrNoBucket, "")
	case bloberror.BlobArchived, bloberror.BlobBeingRehydrated:
		return backend.NewPermanentError(backend.ErrCold, "")
	case bloberror.BlobAlreadyExists:
		return backend.NewPermanentError(backend.ErrExists, "")
	case bloberror.AuthenticationFailed, bloberror.InvalidAuthenticationInfo:
		return backend.NewPermanentError(backend.ErrCredentials, failure.ErrorCode)
	case bloberror.MD5Mismatch:
		return backend.NewTransientError(failure.ErrorCode)
	default:
		return cloudhttp.ClassifyStatus(failure.StatusCode, failure.ErrorCode)
	}
}

// isAuthenticationRejected distinguishes rejected credentials from an outage of the token service.
func isAuthenticationRejected(err error) bool {
	failure, ok := errors.AsType[*azidentity.AuthenticationFailedError](err)
	if !ok || failure.RawResponse == nil {
		return false
	}
	return !cloudhttp.IsTransientStatus(failure.RawResponse.StatusCode)
}

func valueOrZero[T any](pointer *T) (value T) {
	if pointer != nil {
		value = *pointer
	}
	return value
}
