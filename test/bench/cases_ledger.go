package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/eventreplay/replay/test/harness"
	"github.com/eventreplay/replay/test/stack"
)

const (
	ledgerIntegration     = "amplitude"
	maxLedgerOverhead     = 1.15
	maxFailuresSeconds    = 2
	ledgerTopicSuffix     = ".ledger"
	failuresTopicSuffix   = ".failures"
	ledgerBenchEventCount = 2_000_000
)

// measureLedger estimates a failed-only run without a ledger, which the product does not have. That is a run over
// a file of the same ids, which settles nothing, plus the time by which reading the failure log exceeds reading that file.
func measureLedger(b *bench) {
	traffic := harness.NewTraffic(b.scaleCount(ledgerBenchEventCount), 4, 2*time.Hour)
	hasFailed := func(n int) bool { return n%2 == 0 }
	b.archiveToMinIO(traffic)
	replica := b.StartLeader()
	failureCount := b.ProduceRecords(b.Namespace+failuresTopicSuffix, traffic.Reports(ledgerIntegration, hasFailed))
	b.WaitUntilArchived("failures", b.Namespace+failuresTopicSuffix)
	stopReplicas(replica)

	var ids strings.Builder
	for n := 0; n < traffic.EventCount; n += 2 {
		fmt.Fprintf(&ids, "m-%d\n", n)
	}
	fileScope := harness.Document{}.Set("sourceConfig.scopes.failed.file", harness.WriteFile(b, b.TempDir(), "ids.txt", ids.String()))
	fileFlags := []string{"-f", b.WriteYAML(fileScope)}
	runFailedOnly := func(flags ...string) stack.Usage {
		return b.runForeground("archive", append([]string{"--failed-at", ledgerIntegration, "--sink", "replayed"}, flags...)...)
	}
	verifyTopic := func(topic string) { b.expectCount("redelivered", int(b.CountRecords(topic)), failureCount) }
	newDryRun := func(name string, flags ...string) subject {
		return subject{name: name, runTrial: func() stack.Usage { return runFailedOnly(append(flags, "--dry-run")...) }}
	}
	summaries := b.compare(
		b.newSinkSubject("a run over a file of ids", func() stack.Usage { return runFailedOnly(fileFlags...) }, verifyTopic),
		b.newSinkSubject("a run that settles", func() stack.Usage {
			b.truncateLedger()
			return runFailedOnly()
		}, verifyTopic),
		newDryRun("a dry run over the file", fileFlags...),
		newDryRun("a dry run over the failure log, with --force", "--force"),
	)
	fileRun, ledgerRun, fileDryRun, logDryRun := summaries[0], summaries[1], summaries[2], summaries[3]
	secondsWithoutLedger := fileRun.wallSeconds + logDryRun.wallSeconds - fileDryRun.wallSeconds
	b.recordAtMost("time over that without the ledger", ledgerRun.wallSeconds/secondsWithoutLedger, maxLedgerOverhead)
	b.recordAtMost("peak MB", ledgerRun.peakMB, largeRunMemoryLimitMB)

	replica = b.StartLeader()
	b.WaitUntilArchived("ledger", b.Namespace+ledgerTopicSuffix)
	stopReplicas(replica)
	listing := b.compare(subject{name: "failures, with every one settled", runTrial: func() stack.Usage {
		program := b.RunCtl("failures", "--json").ExpectExitCode(0)
		b.expectCount("redelivered", program.ParseFailureCounts(ledgerIntegration).Redelivered, failureCount)
		return program.Usage()
	}})[0]
	b.recordAtMost("seconds for failures", listing.wallSeconds, maxFailuresSeconds)
}

// truncateLedger makes every failure pending again. No replica may have archived a settlement.
func (b *bench) truncateLedger() {
	ends, err := b.Admin.ListEndOffsets(context.Background(), b.Namespace+ledgerTopicSuffix)
	harness.RequireNoError(b, err)
	_, err = b.Admin.DeleteRecords(context.Background(), ends.Offsets())
	harness.RequireNoError(b, err)
}
