// Package gcs is the backend for Google Cloud Storage.
//
// It uses Google's JSON API client, which, unlike cloud.google.com/go/storage, makes one request per call
// and links half as many packages.
package gcs

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync/atomic"

	"google.golang.org/api/googleapi"
	"google.golang.org/api/option"
	storage "google.golang.org/api/storage/v1"

	"github.com/eventreplay/replay/internal/store/backend"
	"github.com/eventreplay/replay/internal/store/cloudhttp"
	"github.com/eventreplay/replay/internal/storeurl"
)

// Backend accesses one bucket.
type Backend struct {
	objects   *storage.ObjectsService
	bucket    string
	transport *http.Transport
}

var _ backend.Backend = (*Backend)(nil)

// Open obtains credentials for location. The backend sets responded on the endpoint's first response.
func Open(ctx context.Context, location storeurl.Location, responded *atomic.Bool) (*Backend, error) {
	endpoint := resolveEndpoint(location)
	getToken, err := newTokenSource(ctx, location.Credentials.ServiceAccountKey, endpoint)
	if err != nil {
		return nil, err
	}
	transport := cloudhttp.NewTransport()
	client := cloudhttp.NewClient(transport, responded)
	client.Transport = headerTransport{next: client.Transport, getToken: getToken}
	origin := strings.TrimSuffix(strings.TrimRight(endpoint, "/"), "/storage/v1")
	service, err := storage.NewService(ctx, option.WithHTTPClient(client), option.WithEndpoint(origin+"/storage/v1/"))
	if err != nil {
		return nil, err
	}
	return &Backend{objects: service.Objects, bucket: location.Bucket, transport: transport}, nil
}

func resolveEndpoint(location storeurl.Location) string {
	emulator := os.Getenv("STORAGE_EMULATOR_HOST")
	if emulator != "" && !strings.Contains(emulator, "://") {
		emulator = "http://" + emulator
	}
	return cmp.Or(location.Endpoint, emulator, "https://storage.googleapis.com")
}

// headerTransport sets the headers that the API client leaves to its transport.
type headerTransport struct {
	next     http.RoundTripper
	getToken tokenSource // Nil for an emulator.
}

func (t headerTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	if request.URL.Query().Get("alt") == "media" {
		// Without this, GCS decompresses an object that was stored with Content-Encoding: gzip, and ignores ranges.
		request.Header.Set("Accept-Encoding", "gzip")
	}
	if t.getToken != nil {
		token, err := t.getToken(request.Context())
		if err != nil {
			if request.Body != nil {
				_ = request.Body.Close()
			}
			return nil, err
		}
		request.Header.Set("Authorization", "Bearer "+token)
	}
	return t.next.RoundTrip(request)
}

// List implements [backend.Backend].
func (b *Backend) List(ctx context.Context, query backend.Query) (backend.Page, error) {
	call := b.objects.List(b.bucket).Context(ctx).Prefix(query.Prefix)
	call.Fields("nextPageToken,prefixes,items(name,size,generation)")
	if query.Delimited {
		call.Delimiter("/")
	}
	if query.PageToken != "" {
		call.PageToken(query.PageToken)
	}
	response, err := call.Do()
	if err != nil {
		return backend.Page{}, classifyError(err, backend.ErrNoBucket)
	}
	objects := make([]backend.Object, len(response.Items))
	for i, item := range response.Items {
		objects[i] = convertObject(item)
	}
	return backend.Page{Objects: objects, Prefixes: response.Prefixes, NextPageToken: response.NextPageToken}, nil
}

// convertObject never sets Cold: no storage class of GCS needs a restore.
func convertObject(item *storage.Object) backend.Object {
	return backend.Object{Key: item.Name, Size: int64(item.Size), Version: strconv.FormatInt(item.Generation, 10)}
}

// Stat implements [backend.Backend].
func (b *Backend) Stat(ctx context.Context, key string) (backend.Object, string, error) {
	item, err := b.objects.Get(b.bucket, key).Context(ctx).Do()
	if err != nil {
		return backend.Object{}, "", classifyError(err, backend.ErrNotFound)
	}
	return convertObject(item), item.Metadata[backend.CreateTokenKey], nil
}

// Get implements [backend.Backend].
func (b *Backend) Get(ctx context.Context, object backend.Object, offset, end int64) (backend.Download, error) {
	call := b.objects.Get(b.bucket, object.Key).Context(ctx)
	if object.Version != "" {
		generation, err := strconv.ParseInt(object.Version, 10, 64)
		if err != nil {
			return backend.Download{}, backend.NewPermanentError(backend.ErrChanged, "")
		}
		call.IfGenerationMatch(generation)
	}
	if offset > 0 || end > 0 {
		call.Header().Set("Range", cloudhttp.FormatRange(offset, end))
	}
	response, err := call.Download() //nolint:bodyclose // The caller closes Download.Body.
	if err != nil {
		return backend.Download{}, classifyError(err, backend.ErrNotFound)
	}
	start, size := cloudhttp.ParseContentRange(response.Header.Get("Content-Range"), &response.ContentLength)
	return backend.Download{Body: response.Body, Start: start, Size: size, Version: response.Header.Get("X-Goog-Generation")}, nil
}

// Put implements [backend.Backend].
func (b *Backend) Put(ctx context.Context, key string, body *io.SectionReader, createToken string) (string, error) {
	digest, err := cloudhttp.ComputeMD5(body)
	if err != nil {
		return "", err
	}
	item := &storage.Object{Name: key, ContentType: "application/octet-stream", Md5Hash: base64.StdEncoding.EncodeToString(digest)}
	call := b.objects.Insert(b.bucket, item).Context(ctx).Media(body, googleapi.ChunkSize(0))
	if createToken != "" {
		item.Metadata = map[string]string{backend.CreateTokenKey: createToken}
		call.IfGenerationMatch(0)
	}
	written, err := call.Do()
	if err != nil {
		return "", classifyError(err, backend.ErrNoBucket)
	}
	return convertObject(written).Version, nil
}

// Delete implements [backend.Backend].
func (b *Backend) Delete(ctx context.Context, key string) error {
	err := b.objects.Delete(b.bucket, key).Context(ctx).Do()
	return classifyError(err, backend.ErrNotFound)
}

// Close implements [backend.Backend].
func (b *Backend) Close() error {
	b.transport.CloseIdleConnections()
	return nil
}

// classifyError converts an API error to a permanent or transient one, and returns nil for nil.
// notFoundClass is the class of a 404 whose message does not name the bucket.
func classifyError(err, notFoundClass error) error {
	failure, ok := errors.AsType[*googleapi.Error](err)
	if !ok {
		return err
	}
	message := cmp.Or(failure.Message, failure.Body)
	switch {
	case failure.Code != http.StatusNotFound:
		return cloudhttp.ClassifyStatus(failure.Code, message)
	case strings.Contains(message, "bucket does not exist"):
		return backend.NewPermanentError(backend.ErrNoBucket, "")
	}
	return backend.NewPermanentError(notFoundClass, "")
}
