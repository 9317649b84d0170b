package config

import (
	"strings"

	"github.com/eventreplay/replay/internal/storeurl"
)

// Catalog configures the cache of object summaries.
type Catalog struct {
	Enabled bool `json:"enabled"`
	// URL is a prefix in a bucket, or a directory. Each program has its own default.
	URL      string   `json:"url"`
	MaxBytes ByteSize `json:"maxBytes"`
}

func (c *Catalog) validate() error {
	if !strings.Contains(c.URL, "://") {
		return nil
	}
	if _, _, err := storeurl.ParseURL(c.URL); err != nil {
		return Invalid("catalog.url", "%v", err)
	}
	return nil
}
