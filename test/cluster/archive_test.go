//go:build integration

package cluster

import (
	"context"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eventreplay/replay/test/harness"
	"github.com/eventreplay/replay/test/oracle"
)

// archiveReplayRun is the id of the run that reads the archive back.
const archiveReplayRun = "replayed"

// liveTraffic is a producer that writes to the ingest topic at the deployment's rate, for the archiver to store.
type liveTraffic struct {
	traffic *harness.Traffic
	// stop returns the number of events produced, once Kafka has acknowledged them all.
	stop func() (producedCount int)
}

// startLiveTraffic produces until stop is called, or for maxDuration.
func (d *deployment) startLiveTraffic(maxDuration time.Duration) liveTraffic {
	d.t.Helper()
	const writeKeyCount = 2
	traffic := harness.NewTraffic(d.rate*int(maxDuration.Seconds()), writeKeyCount, 30*time.Minute)
	client, err := kgo.NewClient(kgo.SeedBrokers(d.kafka.Addrs()...), kgo.DefaultProduceTopic(d.Topic), kgo.MetadataMinAge(100*time.Millisecond),
		kgo.ProducerLinger(100*time.Millisecond), kgo.MaxBufferedRecords(traffic.EventCount))
	harness.RequireNoError(d.t, err)
	d.t.Cleanup(client.Close)

	ctx, cancel := context.WithCancel(d.t.Context())
	promise := kgo.AbortingFirstErrPromise(client)
	producedCount := 0
	var producing sync.WaitGroup
	producing.Go(func() {
		ticks := time.Tick(time.Second / time.Duration(d.rate))
		for record := range traffic.Records(0, traffic.EventCount) {
			select {
			case <-ticks:
			case <-ctx.Done():
				return
			}
			client.Produce(context.Background(), record, promise.Promise())
			producedCount++
		}
	})
	stop := func() int {
		cancel()
		producing.Wait()
		flushCtx, cancelFlush := context.WithTimeout(d.t.Context(), d.Timeout)
		defer cancelFlush()
		harness.RequireNoError(d.t, client.Flush(flushCtx))
		harness.RequireNoError(d.t, promise.Err())
		return producedCount
	}
	return liveTraffic{traffic: traffic, stop: stop}
}

// sumArchivedOffsets returns the sum of the archiver's committed offsets, which grows after each upload.
func (d *deployment) sumArchivedOffsets() (sum int64) {
	d.t.Helper()
	var offsets kadm.OffsetResponses
	d.WaitUntil("the offsets of the archiver's group", func() bool {
		var err error
		offsets, err = d.Admin.FetchOffsets(d.t.Context(), d.qualifyName("archive"))
		return err == nil && offsets.Ok()
	})
	offsets.Each(func(offset kadm.OffsetResponse) { sum += offset.At })
	return sum
}

// verifyArchive checks that the archive contains the first producedCount events of traffic, each once and in order.
func (d *deployment) verifyArchive(url string, traffic *harness.Traffic, producedCount int) {
	d.t.Helper()
	d.WaitUntilArchived("archive", d.Topic)
	replay := d.RunCtl("create", "replay", "archive", "--sink", archiveReplayRun, "--yes", "--wait", "--json").ExpectExitCode(0).ParseRun()
	// The replay could hide a repeated event by deduplicating it.
	expected := oracle.Counters{Read: int64(producedCount), Delivered: int64(producedCount)}
	if replay.Events != expected {
		d.t.Errorf("the replay of the archive counts %+v, expected %+v", replay.Events, expected)
	}
	wasProduced := func(number int) bool { return number < producedCount }
	harness.RequireNoError(d.t, traffic.Check(d.Records(d.getSinkTopic(archiveReplayRun)), wasProduced))
	// Other tools read the files without the index, so no orphaned file may remain.
	scan := d.RunCtl("run", url+"/", "--dry-run", "--json").ExpectExitCode(0).ParseRun()
	if scan.Events.Read != int64(producedCount) {
		d.t.Errorf("the archive's files contain %d events, expected %d", scan.Events.Read, producedCount)
	}
}
