package client

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eventreplay/replay/event"
	"github.com/eventreplay/replay/filter"
	"github.com/eventreplay/replay/internal/archive"
	"github.com/eventreplay/replay/internal/archive/erasure"
	"github.com/eventreplay/replay/internal/eventjson"
	"github.com/eventreplay/replay/internal/schema"
	"github.com/eventreplay/replay/reader/kafkalog"
)

// erasedRecordFilter finds the records that a run delivered for users who have been erased since.
type erasedRecordFilter struct {
	users   *filter.ErasedUsers // nil if there are none
	mapping *eventjson.Mapping
	item    kafkalog.RecordItem
}

func (c *Client) loadErasedRecordFilter(ctx context.Context, snapshot *schema.Snapshot) (*erasedRecordFilter, error) {
	f := new(erasedRecordFilter)
	archiveURL := c.sinks.Settings.Archive.URL
	if archiveURL == "" {
		return f, nil
	}
	opened, err := archive.Open(ctx, archiveURL, nil)
	if err != nil {
		return nil, fmt.Errorf("cannot read the erased users under archive.url: %w", err)
	}
	defer opened.Close()
	erasures, err := erasure.Load(ctx, opened)
	if err != nil {
		return nil, fmt.Errorf("cannot read the erased users under archive.url: %w", err)
	}
	f.users = erasures.Users
	f.item.IsRaw = snapshot.Payload.IsRaw()
	f.mapping, err = snapshot.Mapping.Compile("mapping")
	return f, err
}

func (f *erasedRecordFilter) isErased(delivered *kgo.Record) bool {
	if f.users == nil {
		return false
	}
	original := &kgo.Record{Key: delivered.Key, Value: delivered.Value}
	for _, header := range delivered.Headers {
		if header.Key != event.HeaderRunID { // with it, the value would not be parsed
			original.Headers = append(original.Headers, header)
		}
	}
	f.item.Load(original)
	f.item.ApplyMapping(f.mapping)
	return f.users.Matches(&f.item.Item)
}
