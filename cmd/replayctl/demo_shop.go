package main

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eventreplay/replay/control"
	"github.com/eventreplay/replay/control/client"
	"github.com/eventreplay/replay/control/display"
	"github.com/eventreplay/replay/event"
	"github.com/eventreplay/replay/internal/eventjson"
	"github.com/eventreplay/replay/internal/failurelog"
	"github.com/eventreplay/replay/internal/kafka"
	"github.com/eventreplay/replay/internal/sample"
	"github.com/eventreplay/replay/internal/text"
)

// demoShop simulates the demo's live producer, and the workers of two destinations.
type demoShop struct {
	deps       *control.Dependencies
	startTime  time.Time
	readRanges map[int32]kafka.OffsetRange // of the workers' latest read
	received   map[string]int64
}

func newDemoShop(deps *control.Dependencies) *demoShop {
	return &demoShop{deps: deps, startTime: time.Now().Add(-time.Hour), readRanges: map[int32]kafka.OffsetRange{}, received: map[string]int64{"amplitude": 0, "braze": 0}}
}

// sendTraffic produces the last hour's events.
func (s *demoShop) sendTraffic(ctx context.Context) error {
	client, err := s.deps.Cluster.NewClient(kgo.DefaultProduceTopic(demoTopic))
	if err != nil {
		return err
	}
	defer client.Close()
	generator := sample.NewGenerator(1)
	records := make([]*kgo.Record, demoEvents)
	var e eventjson.Event
	for i := range records {
		at := s.startTime.Add(time.Hour * time.Duration(i) / demoEvents)
		value := []byte(generator.Event(at))
		e.Parse(value)
		records[i] = kgo.KeySliceRecord(e.UserID(), value)
		records[i].Timestamp = at
		if e.UserID() == nil {
			records[i].Key = e.AnonymousID()
		}
	}
	return client.ProduceSync(ctx, records...).FirstErr()
}

// deliver passes the topic's new records to each destination that the routing check admits, and
// reports the failures. It prints the first three records to sampleOutput.
func (s *demoShop) deliver(ctx context.Context, sampleOutput io.Writer) error {
	ends, err := s.deps.Cluster.ListOffsets(ctx, demoTopic, kafka.LogEnd)
	if err != nil {
		return err
	}
	for partition, end := range ends {
		s.readRanges[partition] = kafka.OffsetRange{From: s.readRanges[partition].To, To: end}
	}
	var failures []failurelog.Failure
	var e eventjson.Event
	recordCount := 0
	for record, err := range s.deps.Cluster.ReadRecords(ctx, demoTopic, s.readRanges) {
		if err != nil {
			return err
		}
		recordCount++
		if recordCount <= 3 {
			displayed := display.NewRecord(record)
			displayed.Value = text.Truncate(displayed.Value, 110)
			_, _ = fmt.Fprint(sampleOutput, "\n", formatRecord(displayed))
		}
		e.Parse(record.Value)
		at, err := e.Time()
		if err != nil {
			return err
		}
		header := func(key string) []byte { return kafka.FindHeader(record, key) }
		isLive := header(event.HeaderRunID) == nil
		inOutage := isLive && at.Sub(s.startTime).Truncate(15*time.Minute) == 30*time.Minute
		for id := range s.received {
			switch {
			case !event.Admits(event.Integration{Name: id, ID: id}, header, record.Value):
			case id == "amplitude" && inOutage:
				failures = append(failures, failurelog.Failure{MessageID: string(e.MessageID()), WriteKey: string(e.WriteKey()), IntegrationID: id, ReceivedAt: at, FailedAt: at, Reason: "HTTP 503"})
			default:
				s.received[id]++
			}
		}
	}
	return client.ReportFailures(ctx, s.deps.Cluster, s.deps.Settings.Namespace, failures)
}
