package e2e

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"

	"github.com/eventreplay/replay/event"
	"github.com/eventreplay/replay/test/harness"
)

// replayByObject replays source onto a new ingest topic, and returns the events of each object in order, by its index.
func replayByObject(t *testing.T, d *harness.Deployment, source string, flags ...string) map[int][]string {
	t.Helper()
	d.NewIngestTopic(1)
	runReplay(d, source, append(flags, "--rate", "unlimited")...).ExpectExitCode(0)
	events := map[int][]string{}
	for record := range d.KafkaRecords(d.Topic) {
		var object int
		for _, header := range record.Headers {
			if header.Key == event.HeaderPosition {
				_, err := fmt.Sscanf(string(header.Value), "%d:", &object)
				harness.RequireNoError(t, err)
			}
		}
		events[object] = append(events[object], string(record.Value))
	}
	return events
}

func concatenateObjects(eventsByObject map[int][]string) (events []string) {
	for _, index := range slices.Sorted(maps.Keys(eventsByObject)) {
		events = append(events, eventsByObject[index]...)
	}
	return events
}

func TestParquetExport_ReplaysItsPayloadsByteForByte(t *testing.T) {
	d := newDeployment(t)
	source := generateArchive(t)
	harness.WriteFile(t, source, "events/spaced.json", `{"type": "page", "userId": "\u0075", "writeKey": "web", "n": 1.10, "receivedAt": "2026-07-03T10:00:00Z"}`)
	export := t.TempDir()
	d.RunCtl("run", source, "--output", export, "--order", "archive").ExpectExitCode(0)
	expected := concatenateObjects(replayByObject(t, d, source))
	replayed := concatenateObjects(replayByObject(t, d, export))
	if len(expected) != archiveEventCount+1 || !slices.Equal(replayed, expected) {
		t.Errorf("the export's %d events differ from the source's %d", len(replayed), len(expected))
	}
}

// pageRow is the event of formatPage.
type pageRow struct {
	Type      string `parquet:"type" avro:"type"`
	UserID    string `parquet:"userId" avro:"userId"`
	MessageID string `parquet:"messageId" avro:"messageId"`
	WriteKey  string `parquet:"writeKey" avro:"writeKey"`
	Timestamp string `parquet:"timestamp" avro:"timestamp"`
}

func newPageRow(id int) pageRow {
	return pageRow{"page", fmt.Sprint("u", id%3), fmt.Sprint("m", id), "web", "2026-07-03T10:00:00Z"}
}

func encodeParquet[Row any](t *testing.T, rows []Row, options ...parquet.WriterOption) string {
	t.Helper()
	var output bytes.Buffer
	harness.RequireNoError(t, parquet.Write(&output, rows, options...))
	return output.String()
}

func encodeAvroPages(t *testing.T, firstID, secondID int) string {
	t.Helper()
	var output bytes.Buffer
	writer, err := ocf.NewWriter(&output, avro.MustSchemaFor[pageRow](), ocf.WithBlockCount(1))
	harness.RequireNoError(t, err)
	harness.RequireNoError(t, errors.Join(writer.Encode(newPageRow(firstID)), writer.Encode(newPageRow(secondID)), writer.Close()))
	return output.String()
}

func TestRowFormats_MixWithJSONAndFailOnlyCorruptObjects(t *testing.T) {
	d := newDeployment(t)
	truncatedAvro := encodeAvroPages(t, 6, 7)
	truncatedParquet := encodeParquet(t, []pageRow{newPageRow(8)})
	dir := writeTempDir(t, map[string]string{
		"events/1.json": formatPage(1),
		"events/2":      encodeParquet(t, []pageRow{newPageRow(2), newPageRow(3)}),
		"events/3.gz":   compressGzip(encodeAvroPages(t, 4, 5)),
		"events/4":      truncatedAvro[:len(truncatedAvro)-1],
		"events/5":      truncatedParquet[:len(truncatedParquet)-1],
	})
	result := runReplay(d, "s3://"+d.Upload(dir)+"/events/").ExpectExitCode(4).ParseRun()
	expectFailedObjects(t, result, map[string]string{"4": "the object is truncated", "5": "read the Parquet footer: the file is truncated"})
	var messageIDs []string
	for record := range d.Records(d.Topic) {
		_, rest, _ := strings.Cut(record.Value, `"messageId":"`)
		messageIDs = append(messageIDs, rest[:2])
	}
	if slices.Sort(messageIDs); strings.Join(messageIDs, " ") != "m1 m2 m3 m4 m5 m6" {
		t.Errorf("got the events %v, expected m1 to m6", messageIDs)
	}
}

func TestParquetSource_DownloadsOnlyEnvelopeColumnAndRetriesRanges(t *testing.T) {
	type row struct {
		Unread string `parquet:"unread,plain"`
		Body   string `parquet:"body"`
	}
	d := newDeployment(t)
	var rows []row
	for id := range 1000 {
		rows = append(rows, row{strings.Repeat("x", 6000), formatPage(id)})
	}
	dir := writeTempDir(t, map[string]string{"events/wide.parquet": encodeParquet(t, rows, parquet.MaxRowsPerRowGroup(500))})
	var rangeCount, rangeBytes atomic.Int64
	interceptRequests(t, d, func(r *http.Request, response *httptest.ResponseRecorder) {
		if r.Header.Get("Range") == "" {
			return
		}
		rangeBytes.Add(int64(response.Body.Len()))
		if rangeCount.Add(1) == 2 {
			response.Code = http.StatusServiceUnavailable
			response.Body.Reset()
		}
	})
	result := runReplay(d, "s3://"+d.Upload(dir)+"/events/", "--envelope", "body").ExpectExitCode(0).ParseRun()
	if result.Events.Delivered != 1000 || rangeCount.Load() != 4 || rangeBytes.Load() > 1<<20 {
		t.Errorf("delivered %d events from %d ranges of %d bytes, expected 1000 from the footer, two chunks and a retry",
			result.Events.Delivered, rangeCount.Load(), rangeBytes.Load())
	}
}

func TestParquetSource_SkipsRowGroupsOutsideTimeRange(t *testing.T) {
	type row struct {
		ID      int       `parquet:"id"`
		Time    time.Time `parquet:"time,timestamp(millisecond)"`
		Padding string    `parquet:"padding,plain"`
	}
	d := newDeployment(t)
	var rows []row
	for id := range 1000 {
		rows = append(rows, row{id, time.Date(2026, 7, 3, 0, id, 0, 0, time.UTC), strings.Repeat("x", 5000)})
	}
	dir := writeTempDir(t, map[string]string{"events/day.parquet": encodeParquet(t, rows, parquet.MaxRowsPerRowGroup(100))})
	var rangeBytes atomic.Int64
	interceptRequests(t, d, func(r *http.Request, response *httptest.ResponseRecorder) {
		if r.Header.Get("Range") != "" {
			rangeBytes.Add(int64(response.Body.Len()))
		}
	})
	source := "s3://" + d.Upload(dir) + "/events/"
	result := runReplay(d, source, "--map", "time=time", "--from", "2026-07-03T02:00:00Z", "--to", "2026-07-03T02:09:00Z").ExpectExitCode(0).ParseRun()
	if result.Events.Delivered != 10 || result.Events.Filtered != 990 || rangeBytes.Load() > 1<<20 {
		t.Errorf("got %+v from %d bytes, expected 10 delivered and 990 filtered from the footer and one row group", result.Events, rangeBytes.Load())
	}
}

func TestParquetSource_EntersCatalogOnlyIfEveryRowWasRead(t *testing.T) {
	type row struct {
		Time time.Time `parquet:"time,timestamp(millisecond)"`
	}
	d := newDeployment(t)
	d.KeepsCatalog = true
	rows := []row{{time.Date(2026, 7, 3, 0, 0, 0, 0, time.UTC)}, {time.Date(2026, 7, 4, 0, 0, 0, 0, time.UTC)}}
	dir := writeTempDir(t, map[string]string{"events/days.parquet": encodeParquet(t, rows, parquet.MaxRowsPerRowGroup(1))})
	for i, step := range []struct {
		from                     string
		delivered, prunedObjects int64
	}{{"2026-07-04", 1, 0}, {"2026-07-05", 0, 0}, {"2026-07-03", 2, 0}, {"2026-07-05", 0, 1}} {
		program := d.RunCtl("run", dir, "--dry-run", "--json", "--map", "time=time", "--from", step.from)
		if result := program.ParseRun(); result.Events.Delivered != step.delivered || result.Pruned.Objects != step.prunedObjects {
			t.Errorf("run %d: got %+v, expected %+v", i+1, result, step)
		}
	}
}
