package main

import (
	"fmt"
	"io"
	"slices"
	"text/tabwriter"
)

// benchCase is a named measurement. With -baseline, run is called once for each version, so it must keep its
// state in local variables, and request the same comparisons in the same order each time.
type benchCase struct {
	name        string
	run         func(*bench)
	description string
}

// headlineCaseNames are the cases that run when none is named.
var headlineCaseNames = []string{"all-events", "narrow", "minio", "received", "parquet"}

var cases = []benchCase{
	{"all-events", measureAllEvents, "1,000,000 events to Kafka, against DuckDB and kcat"},
	{"narrow", measureNarrowScope, "the same with a scope that matches 3%"},
	{"minio", measureMinIOSource, "the same from MinIO, in the foreground and through the service"},
	{"received", measureOrderReceived, "order received, against order archive and DuckDB's ORDER BY"},
	{"streaming", measureStreaming, "order received with a warm and a cold catalog and from the source archive: first record, scratch bytes and time"},
	{"parquet", measureParquetOutput, "archive to Parquet, against DuckDB"},
	{"topic-to-ndjson", measureTopicToNDJSON, "a topic to a directory, against kcat and gzip"},
	{"exactly-once", measureExactlyOnce, "the overhead of transactions"},
	{"shapes", measureEventShapes, "small, large, deep and escaped events"},
	{"mapped", measureMappedShape, "a mapping with nested paths, against the built-in shape"},
	{"raw", measureRawPayload, "raw records from a topic and from the archive, against the built-in shape"},
	{"partitions", measurePartitionCounts, "1, 12 and 200 partitions"},
	{"layouts", measureLayouts, "each codec, framing and envelope"},
	{"parquet-source", measureParquetSource, "Parquet to Kafka, from a payload column and from nested rows, against DuckDB and kcat"},
	{"parquet-memory", measureParquetMemory, "memory for a Parquet row group of 1 GB"},
	{"avro-source", measureAvroSource, "Avro to Kafka, against gzipped NDJSON"},
	{"ways-in", measureInterfaces, "run, create --wait and a raw command, in each order, on a small and a large input"},
	{"sinks", measureSinks, "a topic with each codec, Parquet, NDJSON and a dry run"},
	{"http", measureHTTPSink, "an HTTP sink against the vendors' SDKs, and behind 50 ms of latency"},
	{"bucket-export", measureBucketExport, "an export to MinIO, against one to a local directory"},
	{"stores", measureStores, "a directory, S3, GCS and Azure"},
	{"tenfold", measureTenfoldInput, "time and memory at 1,000,000 and 10,000,000 events"},
	{"large-events", measureLargeEvents, "memory with 500 KB events"},
	{"broker-down", measureBrokerOutage, "memory while the broker is stopped"},
	{"sort-dedupe", measureSortAndDedupe, "order received with dedupe on 20,000,000 shuffled events"},
	{"sort-kill", measureSortAfterKill, "the same, resumed after a SIGKILL"},
	{"expressions", measureExpressions, "where, transform and suppress on 10,000,000 events"},
	{"small-objects", measureSmallObjects, "100,000 objects with 20 ms of latency"},
	{"million-objects", measureMillionObjects, "memory for 1,000,000 objects, with a failover"},
	{"one-object", measureSingleObject, "core utilization for a single object of 10 GB"},
	{"scale-out", measureScaleOut, "four replicas against one, each with limited bandwidth"},
	{"order-none", measureOrderNone, "order none against order archive on one replica"},
	{"shared-run-control", measureSharedRunControl, "the rate limit and a pause across three replicas"},
	{"incident", measureIncidentQueries, "two hours and one user out of 720 objects, with a cold and a warm catalog, against DuckDB"},
	{"incident-tenfold", measureIncidentTenfold, "the two hours out of ten times the objects, which are hard links"},
	{"catalog-fill", measureCatalogFill, "the time and memory that filling the catalog adds, and its size"},
	{"archiver", measureArchiver, "archiving a topic, against kcat and gzip"},
	{"archive-replay", measureArchiveReplay, "1,000,000 events from the source archive to Kafka, and the archive's size"},
	{"archive-hour", measureArchiveHour, "one hour of one write key out of 20,000,000 events, against a glob"},
	{"erase", measureErasure, "erasing one user from 20,000,000 events"},
	{"million-failures", measureMillionFailures, "memory for a replay of 1,000,000 failures"},
	{"trace", measureTrace, "a message id and a user id among 20,000,000 events and 1,000,000 failures"},
	{"ledger", measureLedger, "what the ledger adds to a replay of 1,000,000 failures, and the time to list them"},
	{"trace-hourly", measureTraceWithHourlyIndex, "the same with 2,016 index files, as after a week of live archiving"},
	{"latency", measureLatency, "a small replay, status, and an idle service"},
	{"handover", measureHandover, "the delivery gap after a SIGTERM of the leader"},
	{"rates", measureRates, "the achieved rate under limits of 100 to 100,000 events a second"},
	{"run-control", measureRunControl, "the latency of pause, cancel and throttle"},
	{"live-delay", measureLiveDelay, "the delay that a replay and a SIGKILL of its leader add for a live consumer"},
	{"console", measureConsole, "the console's pages, updates and memory with 10,000 runs and a 30-day archive in a directory"},
	{"many-runs", measureManyRuns, "list and failover with 10,000 finished runs"},
}

func printCases(output io.Writer) error {
	columns := tabwriter.NewWriter(output, 0, 0, 2, ' ', 0)
	for _, c := range cases {
		fmt.Fprintf(columns, "%s\t%s\n", c.name, c.description)
	}
	return columns.Flush()
}

func selectCases(names []string) ([]benchCase, error) {
	if len(names) == 0 {
		names = headlineCaseNames
	}
	var selected []benchCase
	for _, name := range names {
		if name == "everything" {
			return cases, nil
		}
		index := slices.IndexFunc(cases, func(c benchCase) bool { return c.name == name })
		if index < 0 {
			return nil, fmt.Errorf(`unknown case %q; "list" prints the cases`, name)
		}
		selected = append(selected, cases[index])
	}
	return selected, nil
}
