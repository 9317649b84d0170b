package sample

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"golang.org/x/sync/errgroup"
)

// StartTime is the beginning of an archive's time range. An event's timestamp may be up to 900 ms earlier.
var StartTime = time.Date(2026, 7, 3, 0, 0, 0, 0, time.UTC)

// archiveDuration is the length of the time range of [Write].
const archiveDuration = 48 * time.Hour

const (
	chunkBytes      = 256 << 10
	maxQueuedChunks = 64
	duplicateWindow = 4096 // the number of earlier events that a duplicate is drawn from
)

// Options describe an archive. Equal options give equal events. Only Events and Files are required.
type Options struct {
	Events            int // total count, including duplicates
	Files             int // spread evenly over the 48 hours from Start
	Seed              uint64
	Shuffle           bool    // draw each time from the whole time range, so that files overlap and are unsorted inside
	DuplicateFraction float64 // the fraction of events that are duplicates of an earlier one, message id included
	Shape             Shape
	PadTo             int // pad each event to this many bytes
	Codec             Codec
	Layout            Layout
}

// Summary counts what Write wrote.
type Summary struct {
	Events         int   `json:"events"`
	Bytes          int64 `json:"bytes"`   // size of the events as uncompressed lines, without envelopes
	Narrow         int   `json:"narrow"`  // events with the write key web_prod and the name order_completed
	DuplicateCount int   `json:"repeats"` // events with a duplicate message id
}

func (o Options) validate() error {
	_, knownCodec := codecs[o.Codec]
	_, knownLayout := layouts[o.Layout]
	switch {
	case o.Files < 1 || o.Events < o.Files:
		return fmt.Errorf("%d events in %d files: expected at least one file, and one event in each", o.Events, o.Files)
	case o.DuplicateFraction < 0 || o.DuplicateFraction >= 1:
		return fmt.Errorf("the duplicate fraction is %g: expected at least 0 and less than 1", o.DuplicateFraction)
	case shapes[o.Shape] == nil:
		return fmt.Errorf("unknown shape %q", o.Shape)
	case !knownCodec:
		return fmt.Errorf("unknown codec %q", o.Codec)
	case !knownLayout:
		return fmt.Errorf("unknown layout %q", o.Layout)
	}
	return nil
}

// Write writes an archive in Hive-style hourly directories: dir/events/year=2026/month=07/day=03/hour=00/<uuid>.json.gz.
// Events come from one seeded stream, and files are compressed in parallel.
func Write(dir string, o Options) (Summary, error) { return writeArchive(dir, o, archiveDuration) }

// WriteHourly is [Write] with a time range of one hour for each file.
func WriteHourly(dir string, o Options) (Summary, error) {
	return writeArchive(dir, o, time.Duration(o.Files)*time.Hour)
}

func writeArchive(dir string, o Options, duration time.Duration) (Summary, error) {
	if err := o.validate(); err != nil {
		return Summary{}, fmt.Errorf("write a sample archive: %w", err)
	}
	s := &eventStream{Options: o, duration: duration, generator: NewGenerator(o.Seed), random: rand.New(rand.NewPCG(o.Seed, 1))}
	writers, ctx := errgroup.WithContext(context.Background())
	writers.SetLimit(runtime.GOMAXPROCS(0))
	interval := duration / time.Duration(o.Files)
	for i := 0; i < o.Files && ctx.Err() == nil; i++ {
		from := StartTime.Add(interval * time.Duration(i))
		name := s.generator.generateUUID() + codecs[o.Codec].extension
		path := filepath.Join(dir, "events", from.Format("year=2006/month=01/day=02/hour=15"), name)
		chunks := make(chan []byte, maxQueuedChunks)
		writers.Go(func() error { return writeFile(path, o.Codec, chunks) })
		eventCount := o.Events*(i+1)/o.Files - o.Events*i/o.Files
		s.sendFile(chunks, from, interval, eventCount)
	}
	if err := writers.Wait(); err != nil {
		return Summary{}, fmt.Errorf("write a sample archive: %w", err)
	}
	return s.summary, nil
}

// eventStream is the sequence of an archive's events, across its files.
type eventStream struct {
	Options
	duration  time.Duration
	generator *Generator
	random    *rand.Rand // separate from the generator's, so that shuffling changes only times
	recent    []generatedEvent
	summary   Summary
}

// sendFile sends the text of one file and closes chunks.
func (s *eventStream) sendFile(chunks chan<- []byte, from time.Time, interval time.Duration, eventCount int) {
	defer close(chunks)
	frame := layouts[s.Layout]
	chunk := []byte(frame.prefix)
	for i := range eventCount {
		event := s.nextEvent(from.Add(interval / time.Duration(eventCount) * time.Duration(i)))
		if frame.wrap != nil {
			event = frame.wrap(event)
		}
		if i > 0 {
			chunk = append(chunk, frame.separator...)
		}
		if len(chunk)+len(event) > chunkBytes {
			chunks <- chunk
			chunk = make([]byte, 0, chunkBytes)
		}
		chunk = append(chunk, event...)
	}
	chunks <- append(chunk, frame.suffix...)
}

func (s *eventStream) nextEvent(at time.Time) string {
	var event generatedEvent
	if len(s.recent) > 0 && s.random.Float64() < s.DuplicateFraction {
		event = s.recent[s.random.IntN(len(s.recent))]
		s.summary.DuplicateCount++
	} else {
		event = s.generateEvent(at)
	}
	s.summary.Events++
	s.summary.Bytes += int64(len(event.text)) + 1
	if event.narrow {
		s.summary.Narrow++
	}
	return event.text
}

func (s *eventStream) generateEvent(at time.Time) generatedEvent {
	if s.Shuffle {
		at = StartTime.Add(time.Duration(s.random.Int64N(int64(s.duration))))
	}
	event := shapes[s.Shape](s.generator, at)
	event.text = s.generator.padEvent(event.text, s.PadTo)
	switch {
	case s.DuplicateFraction == 0:
	case len(s.recent) < duplicateWindow:
		s.recent = append(s.recent, event)
	default:
		s.recent[s.random.IntN(duplicateWindow)] = event
	}
	return event
}

// writeFile drains chunks even after an error, so that the sender never blocks.
func writeFile(path string, codec Codec, chunks <-chan []byte) (err error) {
	defer func() {
		for range chunks {
			continue
		}
	}()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	out, err := codecs[codec].open(file)
	if err != nil {
		return err
	}
	for chunk := range chunks {
		if _, err := out.Write(chunk); err != nil {
			return err
		}
	}
	return out.Close()
}
