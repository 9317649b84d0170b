package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/eventreplay/replay/test/harness"
	"github.com/eventreplay/replay/test/stack"
)

// eventsSQL defines the view that the DuckDB peers read. It parses each line once, in one extraction of all
// paths, slices it as bytes, which is faster than as text, and computes no column that a query omits.
const eventsSQL = `
SET autoinstall_known_extensions = false;
CREATE VIEW events AS SELECT
  coalesce(f[1], f[2], f[3], f[4]) AS key,
  coalesce(f[5], f[6], f[7]) AS time,
  CASE WHEN f[5] IS NULL THEN decode(encode(line)[:-2]) || ',"receivedAt":"' || time || '"}' ELSE line END AS value,
  f
FROM (SELECT json::VARCHAR AS line, json_extract_string(json, [
  '$.userId', '$._metarouter.userID', '$.anonymousId', '$._metarouter.anonymousID',
  '$.receivedAt', '$.timestamp', '$._metarouter.timestamp'%s]) AS f
FROM read_ndjson_objects('%s/events/**/*.json.gz', hive_partitioning = false));
`

// The JSON paths in addition to the seven that every query needs, and expressions over them.
const (
	namePaths = `, '$.writeKey', '$._metarouter.writeKey', '$.type', '$.event', '$._metarouter.eventName'`
	idPaths   = `, '$.messageId', '$._metarouter.eventID'`

	writeKeySQL  = `coalesce(f[8], f[9])`
	eventNameSQL = `regexp_replace(lower(trim(coalesce(f[12], CASE f[10] WHEN 'track' THEN f[11] ELSE f[10] END))), '[ _-]+', '_', 'g')`
)

func (b *bench) newDuckDBCommand(sql string) *exec.Cmd {
	program, err := stack.InstallCondaProgram(context.Background(), "duckdb-cli", "duckdb")
	harness.RequireNoError(b, err)
	return exec.Command(program, "-no-init", "-bail", "-noheader", "-list", "-c", sql)
}

// queryValue runs a query that returns one value.
func (b *bench) queryValue(sql string) string {
	cmd := b.newDuckDBCommand(sql)
	cmd.Stderr = os.Stderr
	output, err := cmd.Output()
	harness.RequireNoError(b, err)
	return strings.TrimSpace(string(output))
}

func (b *bench) countRows(tableSQL string) int {
	count, err := strconv.Atoi(b.queryValue("SELECT count(*) FROM " + tableSQL))
	harness.RequireNoError(b, err)
	return count
}

// newDuckDBKcatSubject returns the fastest known pipeline of standard tools for a replay to a topic. It produces
// the same keys, values and partitions as a replay, with no headers, no transactions and no checkpoints.
func (b *bench) newDuckDBKcatSubject(c corpus, recordCount int, extraPaths, clauses string) subject {
	return b.newQueryKcatSubject(fmt.Sprintf(eventsSQL, extraPaths, c.dir), "SELECT key, value FROM events "+clauses, recordCount)
}

// newQueryKcatSubject pipes the keys and values that query selects into kcat, after the statements in setupSQL.
func (b *bench) newQueryKcatSubject(setupSQL, query string, recordCount int) subject {
	sql := setupSQL + `COPY (` + query + `) TO '/dev/stdout' (FORMAT csv, DELIMITER '\t', QUOTE '', ESCAPE '', HEADER false)`
	return markAsPeer(b.newTopicSubject("DuckDB and kcat", ingestPartitions, recordCount, func() stack.Usage {
		kcat := exec.Command("kcat", "-P", "-b", b.Broker, "-t", b.Topic, "-K", "\t", "-z", "snappy",
			"-X", "partitioner=murmur2_random", "-X", "linger.ms=100", "-X", "acks=1",
			"-X", "batch.num.messages=100000", "-X", "queue.buffering.max.messages=1000000")
		return b.runPipeline(b.newDuckDBCommand(sql), kcat, nil)
	}))
}

// fillIngestTopic produces a corpus to a new ingest topic, untimed. It does not use replayctl, because
// the archiver and the Kafka source skip records that have replay headers.
func (b *bench) fillIngestTopic(c corpus) {
	b.newDuckDBKcatSubject(c, c.Events, "", "").runTrial()
}

// runDuckDBParquet writes the columns of a replay's Parquet files. Its position column is a constant, which is cheaper.
func (b *bench) runDuckDBParquet(c corpus, outputPath, codec string) stack.Usage {
	sql := fmt.Sprintf(eventsSQL, namePaths+idPaths, c.dir) + fmt.Sprintf(`COPY (SELECT
  coalesce(f[13], f[14]) AS message_id, %s AS write_key, f[10] AS type, %s AS event_name,
  coalesce(f[1], f[2]) AS user_id, coalesce(f[3], f[4]) AS anonymous_id, time::TIMESTAMP AS received_at,
  '' AS position, value AS payload FROM events) TO '%s' (FORMAT parquet, COMPRESSION '%s')`, writeKeySQL, eventNameSQL, outputPath, codec)
	process := b.startPeer(b.newDuckDBCommand(sql))
	return b.waitForPeer(process)
}

// runKcatGzip exports the ingest topic to one file in dir.
func (b *bench) runKcatGzip(dir string) stack.Usage {
	file, err := os.Create(filepath.Join(dir, "part-0.ndjson.gz"))
	harness.RequireNoError(b, err)
	defer func() { _ = file.Close() }()
	kcat := exec.Command("kcat", "-C", "-b", b.Broker, "-t", b.Topic, "-e", "-q")
	return b.runPipeline(kcat, exec.Command("gzip", "-1"), file)
}

// runPipeline runs first | second > output.
func (b *bench) runPipeline(first, second *exec.Cmd, output io.Writer) stack.Usage {
	pipeReader, pipeWriter, err := os.Pipe()
	harness.RequireNoError(b, err)
	first.Stdout = pipeWriter
	second.Stdin = pipeReader
	second.Stdout = output
	firstProcess := b.startPeer(first)
	secondProcess := b.startPeer(second)
	_ = pipeReader.Close()
	_ = pipeWriter.Close()
	return combineUsages(b.waitForPeer(firstProcess), b.waitForPeer(secondProcess))
}

func (b *bench) startPeer(cmd *exec.Cmd) *stack.Process {
	cmd.Stderr = os.Stderr
	process, err := stack.StartProcess(cmd)
	harness.RequireNoError(b, err)
	b.Cleanup(process.Kill)
	return process
}

func (b *bench) waitForPeer(process *stack.Process) stack.Usage {
	if code := process.Wait(); code != 0 {
		b.Fatalf("peer process %d exited with code %d", process.PID(), code)
	}
	return process.Usage()
}
