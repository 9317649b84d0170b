package store

import (
	"context"
	"errors"
	"iter"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/eventreplay/replay/internal/store/backend"
	"github.com/eventreplay/replay/internal/storeurl"
)

var errRepeatedPageToken = backend.NewPermanentError(nil, "the store repeated a page token, so the listing cannot finish")

// ListObjects yields every object whose key starts with prefix, in unspecified order. An error is the last
// item. An empty listing is not an error.
func (s *Store) ListObjects(ctx context.Context, prefix string) iter.Seq2[Object, error] {
	return func(yield func(Object, error) bool) { s.yieldObjects(ctx, prefix, yield) }
}

// yieldObjects lists prefix recursively, and reports whether the iteration may continue.
func (s *Store) yieldObjects(ctx context.Context, prefix string, yield func(Object, error) bool) bool {
	for page, err := range s.listPages(ctx, backend.Query{Prefix: prefix}) {
		if err != nil {
			yield(Object{}, err)
			return false
		}
		for _, object := range slices.Concat(page.Objects, page.UnresolvedLinks) {
			if !yield(object, nil) {
				return false
			}
		}
		for _, childPrefix := range page.Prefixes {
			if !s.yieldObjects(ctx, childPrefix, yield) {
				return false
			}
		}
	}
	return true
}

// List calls visit for each object of [Store.ListObjects]. It stops at the first error, and returns visit's unwrapped.
func (s *Store) List(ctx context.Context, prefix string, visit func(Object) error) error {
	for object, err := range s.ListObjects(ctx, prefix) {
		if err != nil {
			return err
		}
		if err := visit(object); err != nil {
			return err
		}
	}
	return nil
}

// ListPrefixes returns the prefixes that extend prefix, which ends in a slash, by one segment and a slash.
func (s *Store) ListPrefixes(ctx context.Context, prefix string) (prefixes []string, err error) {
	for page, err := range s.listPages(ctx, backend.Query{Prefix: prefix, Delimited: true}) {
		if err != nil {
			return nil, err
		}
		prefixes = append(prefixes, page.Prefixes...)
	}
	return prefixes, nil
}

// ListNames returns the last segment of each key that starts with prefix and has no later slash, and of each longer prefix, with its slash.
func (s *Store) ListNames(ctx context.Context, prefix string) (names []string, err error) {
	parent, _ := path.Split(prefix)
	for page, err := range s.listPages(ctx, backend.Query{Prefix: prefix, Delimited: true}) {
		if err != nil {
			return nil, err
		}
		for _, object := range slices.Concat(page.Objects, page.UnresolvedLinks) {
			names = append(names, strings.TrimPrefix(object.Key, parent))
		}
		for _, childPrefix := range page.Prefixes {
			names = append(names, strings.TrimPrefix(childPrefix, parent))
		}
	}
	return names, nil
}

// listPages yields the pages of a listing, from query.PageToken on. A page may be empty: only an empty next
// token or an error ends the listing.
func (s *Store) listPages(ctx context.Context, query backend.Query) iter.Seq2[backend.Page, error] {
	return func(yield func(backend.Page, error) bool) {
		next := query
		seenTokens := map[string]bool{}
		for {
			page, err := s.fetchPage(ctx, next)
			if err != nil {
				yield(backend.Page{}, err)
				return
			}
			if seenTokens[page.NextPageToken] {
				yield(backend.Page{}, s.newError(opList, query.Prefix, errRepeatedPageToken))
				return
			}
			if !yield(page, nil) {
				return
			}
			if page.NextPageToken == "" {
				return
			}
			seenTokens[page.NextPageToken] = true
			next.PageToken = page.NextPageToken
		}
	}
}

func (s *Store) fetchPage(ctx context.Context, query backend.Query) (page backend.Page, err error) {
	err = s.sendRequest(ctx, request{op: opList, key: query.Prefix}, func(ctx context.Context) (err error) {
		if !s.responded.Load() {
			// A stat is cheap, so its response distinguishes a slow first listing from an unreachable endpoint.
			probe := time.AfterFunc(s.timeouts.firstResponse/2, func() { _, _, _ = s.backend.Stat(ctx, query.Prefix+"_") })
			defer probe.Stop()
		}
		page, err = s.backend.List(ctx, query)
		if errors.Is(err, ErrNotFound) && s.location.Kind != storeurl.Dir {
			return backend.NewPermanentError(ErrNoBucket, "") // A list request names no object.
		}
		return err
	})
	return page, err
}
