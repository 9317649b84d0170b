package harness

import (
	"context"
	"errors"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
)

// FailureCounts is an element of the output of `replayctl failures --json`.
type FailureCounts struct {
	IntegrationID string `json:"integration_id"`
	Failed        int    `json:"failed"`
	Redelivered   int    `json:"redelivered"`
	Dismissed     int    `json:"dismissed"`
	Pending       int    `json:"pending"`
}

// ParseFailureCounts returns the counts of one integration that `failures --json` printed, or zeros.
func (p *Program) ParseFailureCounts(integrationID string) FailureCounts {
	p.d.t.Helper()
	var rows []FailureCounts
	p.decodeStdout(&rows)
	for _, row := range rows {
		if row.IntegrationID == integrationID {
			return row
		}
	}
	return FailureCounts{IntegrationID: integrationID}
}

// GetFailureCounts returns the current counts of one integration.
func (d *Deployment) GetFailureCounts(integrationID string) FailureCounts {
	d.t.Helper()
	return d.RunCtl("failures", "--json").ExpectExitCode(0).ParseFailureCounts(integrationID)
}

// StartWorker consumes the committed records of topic as group, until the test ends. deliver returns the failure report
// for a record, or nil. As a destination's worker must, it publishes each report before it commits the record's offset.
func (d *Deployment) StartWorker(group, topic string, deliver func(*kgo.Record) (report []byte)) {
	d.t.Helper()
	client, err := kgo.NewClient(
		kgo.SeedBrokers(d.Broker),
		kgo.ConsumerGroup(group),
		kgo.ConsumeTopics(topic),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.DisableAutoCommit(),
		kgo.DefaultProduceTopic(d.Namespace+".failures"),
	)
	RequireNoError(d.t, err)
	ctx, cancel := context.WithCancel(context.Background())
	var worker sync.WaitGroup
	d.t.Cleanup(func() {
		cancel()
		worker.Wait()
		client.Close()
	})
	worker.Go(func() {
		for ctx.Err() == nil {
			if err := deliverFetched(ctx, client, deliver); err != nil && ctx.Err() == nil {
				d.t.Errorf("the worker of group %s failed: %v", group, err)
				return
			}
		}
	})
}

func deliverFetched(ctx context.Context, client *kgo.Client, deliver func(*kgo.Record) []byte) error {
	fetches := client.PollFetches(ctx)
	var reports []*kgo.Record
	for record := range fetches.RecordsAll() {
		if report := deliver(record); report != nil {
			reports = append(reports, kgo.SliceRecord(report))
		}
	}
	if err := errors.Join(fetches.Err(), client.ProduceSync(ctx, reports...).FirstErr()); err != nil {
		return err
	}
	return client.CommitRecords(ctx, fetches.Records()...)
}
