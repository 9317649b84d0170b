package main

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"time"

	"github.com/eventreplay/replay/internal/sample"
	"github.com/eventreplay/replay/test/harness"
	"github.com/eventreplay/replay/test/stack"
	"github.com/eventreplay/replay/test/trackingapi"
)

// callCounter is a receiver that does as little as possible, because it shares the cores with the sender.
type callCounter struct {
	callCount atomic.Int64
	latency   atomic.Int64 // a time.Duration
	buffers   sync.Pool
}

func (c *callCounter) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	body := c.buffers.Get().(*bytes.Buffer)
	defer c.buffers.Put(body)
	body.Reset()
	if _, err := body.ReadFrom(request.Body); err != nil {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	c.callCount.Add(int64(bytes.Count(body.Bytes(), []byte(`"messageId":`))))
	time.Sleep(time.Duration(c.latency.Load()))
	_, _ = w.Write([]byte("{}"))
}

func measureHTTPSink(b *bench) {
	c := b.loadCorpus(sample.Options{Events: 200_000, Files: 24, Seed: 3})
	receiver := &callCounter{buffers: sync.Pool{New: func() any { return new(bytes.Buffer) }}}
	server := httptest.NewServer(receiver)
	b.Cleanup(server.Close)
	b.Settings.Set("sinks.api.http", harness.Document{"url": server.URL, "protocol": "segment", "messageIds": "keep"})
	// The corpus's custom events are no tracking calls: the product rejects them, and the SDKs' script skips them.
	callCount := int(b.RunCtl("run", c.dir, "--sink", "api", "--dry-run", "--json").ParseRun().Events.Delivered)

	newSubject := func(name string, latency time.Duration, job func() stack.Usage) subject {
		return subject{name: name, runTrial: func() stack.Usage {
			receiver.callCount.Store(0)
			receiver.latency.Store(int64(latency))
			usage := job()
			b.expectCount(name, int(receiver.callCount.Load()), callCount)
			return usage
		}}
	}
	runReplay := func() stack.Usage {
		b.Env["XDG_STATE_HOME"] = b.TempDir()
		program := b.RunCtl("run", c.dir, "--sink", "api", "--yes", "--order", "archive", "--rate", "unlimited")
		return program.Usage()
	}
	subjects := []subject{newSubject("replayctl run", 0, runReplay), newSubject("behind 50 ms of latency", 50*time.Millisecond, runReplay)}
	for _, vendor := range trackingapi.Vendors {
		subjects = append(subjects, markAsPeer(newSubject(fmt.Sprintf("%s's SDK for Node.js", vendor), 0, func() stack.Usage {
			cmd, err := trackingapi.NewSDKCommand(context.Background(), vendor, server.URL, c.dir)
			harness.RequireNoError(b, err)
			return b.waitForPeer(b.startPeer(cmd))
		})))
	}
	summaries := b.compare(subjects...)
	fasterPeer := summaries[2]
	if summaries[3].wallSeconds < fasterPeer.wallSeconds {
		fasterPeer = summaries[3]
	}
	b.recordSpeedUp("times as fast as the faster SDK", summaries[0], fasterPeer, 2)
	b.recordAtLeast("events a second behind 50 ms", float64(callCount)/summaries[1].wallSeconds, 20_000)
	b.recordAtMost("peak MB behind 50 ms", summaries[1].peakMB, defaultMemoryLimitMB)
}
