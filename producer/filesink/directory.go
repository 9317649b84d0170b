package filesink

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"os"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/internal/scratch"
	"github.com/eventreplay/replay/internal/store"
	"github.com/eventreplay/replay/internal/storeurl"
)

// directory is a local directory or a prefix in a bucket. Its methods take file names.
type directory struct {
	url    string
	prefix string
	store  *store.Store // nil for a local directory that does not exist
}

// openDirectory creates nothing. observer may be nil.
func openDirectory(ctx context.Context, url string, observer store.Observer) (*directory, error) {
	location, prefix, err := storeurl.ParseDirectory(url)
	if err != nil {
		return nil, config.Invalid("output", "%v", err)
	}
	// A store uses its context to refresh credentials, and the last commit can follow the end of ctx.
	opened, err := store.Open(context.WithoutCancel(ctx), location, observer)
	if err != nil && location.Kind != storeurl.Dir {
		return nil, err
	}
	if err != nil && !errors.Is(err, store.ErrNoBucket) {
		return nil, config.Invalid("output", "%v", err)
	}
	return &directory{url: url, prefix: prefix, store: opened}, nil
}

// createDirectory is openDirectory for a writer.
func createDirectory(ctx context.Context, url string, observer store.Observer) (*directory, error) {
	if !storeurl.IsURL(url) {
		if err := os.MkdirAll(url, 0o750); err != nil {
			return nil, config.Invalid("output", "%v", err)
		}
	}
	return openDirectory(ctx, url, observer)
}

func (d *directory) close() {
	if d.store != nil {
		_ = d.store.Close() // each write was durable when it returned
	}
}

// listNames returns the names that start with namePrefix. That of a subdirectory ends in a slash.
func (d *directory) listNames(ctx context.Context, namePrefix string) ([]string, error) {
	if d.store == nil {
		return nil, nil
	}
	return d.store.ListNames(ctx, d.prefix+namePrefix)
}

// readJSON calls checkVersion even if the file does not fit target, so that a later format is reported as such.
func (d *directory) readJSON(ctx context.Context, name string, target any, checkVersion func(url string) error) error {
	content, err := d.store.ReadAll(ctx, d.prefix+name)
	if err != nil {
		return err
	}
	url := d.store.URL(d.prefix + name)
	decodeErr := json.Unmarshal(content, target)
	if err := checkVersion(url); err != nil {
		return err
	}
	if decodeErr != nil {
		return config.Invalid(url, "%v", decodeErr)
	}
	return nil
}

// createFile returns an error that matches [store.ErrExists] if the name is taken.
func (d *directory) createFile(ctx context.Context, name string, content []byte) error {
	_, err := d.store.Create(ctx, d.prefix+name, content)
	return err
}

func (d *directory) deleteFiles(ctx context.Context, names ...string) error {
	for _, name := range names {
		if err := d.store.Delete(ctx, d.prefix+name); err != nil {
			return err
		}
	}
	return nil
}

func (d *directory) newUpload(ctx context.Context, runID string, scratchDir *scratch.Directory) (*store.Upload, error) {
	return d.store.NewUpload(ctx, d.prefix+newTemporaryName(runID), scratchDir)
}

func newTemporaryName(runID string) string { return getMetadataPrefix(runID) + "tmp" + rand.Text() }
