package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"github.com/eventreplay/replay/internal/sample"
	"github.com/eventreplay/replay/test/harness"
	"github.com/eventreplay/replay/test/stack"
)

// Queries over a corpus, whose directory replaces %s.
const (
	payloadRowsSQL = `SELECT json::VARCHAR AS payload FROM read_ndjson_objects('%s/events/**/*.json.gz', hive_partitioning = false)`
	nestedRowsSQL  = `FROM read_json('%s/events/**/*.json.gz', hive_partitioning = false, field_appearance_threshold = 0, sample_size = 2000, union_by_name = true)`
)

// The peers' queries over a Parquet file, whose path replaces %s. Both compute the key, and supply a missing receivedAt.
// For nested rows, the peer keeps the null members that a replay leaves out, because removing them makes it slower.
const (
	payloadRecordsSQL = `SELECT coalesce(f[1], f[2], f[3], f[4]),
  CASE WHEN f[5] IS NULL THEN decode(encode(payload)[:-2]) || ',"receivedAt":"' || coalesce(f[6], f[7]) || '"}' ELSE payload END
FROM (SELECT payload, json_extract_string(payload, ['$.userId', '$._metarouter.userID', '$.anonymousId', '$._metarouter.anonymousID',
  '$.receivedAt', '$.timestamp', '$._metarouter.timestamp']) AS f FROM read_parquet('%s'))`
	nestedRecordsSQL = `SELECT coalesce(userId, anonymousId::VARCHAR, _metarouter.anonymousID::VARCHAR), to_json(whole_row)
FROM (SELECT * REPLACE (coalesce(receivedAt, timestamp, _metarouter.timestamp) AS receivedAt) FROM read_parquet('%s')) AS whole_row`
)

// convertCorpus returns a corpus of one file with the events of c, which write creates on first use.
func (b *bench) convertCorpus(c corpus, fileName string, write func(path string) error) (converted corpus, path string) {
	dir, err := stack.EnsureCached(filepath.Base(filepath.Dir(c.dir))+"-"+fileName, func(dir string) error {
		defer syscall.Sync()
		b.Logf("generating %s", dir)
		if err := os.MkdirAll(filepath.Join(dir, "archive"), 0o755); err != nil {
			return err
		}
		return write(filepath.Join(dir, "archive", fileName))
	})
	harness.RequireNoError(b, err)
	converted = corpus{Summary: c.Summary, dir: filepath.Join(dir, "archive")}
	return converted, filepath.Join(converted.dir, fileName)
}

// convertToParquet has DuckDB write rowsSQL. options follow its defaults, which are Snappy and row groups of 122,880.
func (b *bench) convertToParquet(c corpus, fileName, rowsSQL, options string) (converted corpus, path string) {
	return b.convertCorpus(c, fileName, func(path string) error {
		cmd := b.newDuckDBCommand(fmt.Sprintf("SET autoinstall_known_extensions = false; COPY (%s) TO '%s' (FORMAT parquet%s)", fmt.Sprintf(rowsSQL, c.dir), path, options))
		cmd.Stderr = os.Stderr
		return cmd.Run()
	})
}

func measureParquetSource(b *bench) {
	c := b.loadCorpus(referenceCorpus)
	compareWithPeer := func(name, rowsSQL, recordsSQL string, flags ...string) {
		converted, path := b.convertToParquet(c, name+".parquet", rowsSQL, "")
		summaries := b.compare(
			b.newReplaySubject(name+": replayctl run", converted.dir, c.Events, flags...),
			b.newQueryKcatSubject("SET autoinstall_known_extensions = false;", fmt.Sprintf(recordsSQL, path), c.Events))
		b.recordSpeedUp(name+": "+speedUpFigure, summaries[0], summaries[1], 2)
		b.recordAtMost(name+": peak MB", summaries[0].peakMB, defaultMemoryLimitMB)
	}
	compareWithPeer("payload", payloadRowsSQL, payloadRecordsSQL, "--envelope", "payload")
	compareWithPeer("nested", nestedRowsSQL, nestedRecordsSQL)
}

// measureParquetMemory reads one row group of the whole corpus, which is 1.2 GB before compression.
func measureParquetMemory(b *bench) {
	c := b.loadCorpus(referenceCorpus)
	oneRowGroup := fmt.Sprintf(", ROW_GROUP_SIZE %d", 2*c.Events)
	measure := func(name, rowsSQL, options string, flags ...string) {
		converted, path := b.convertToParquet(c, "one-group-"+name+".parquet", rowsSQL, oneRowGroup+options)
		b.expectCount("row groups", b.countRows(fmt.Sprintf("(SELECT DISTINCT row_group_id FROM parquet_metadata('%s'))", path)), 1)
		measured := b.measureOnce(b.newReplaySubject(name, converted.dir, c.Events, flags...))
		b.recordAtMost(name+": peak MB", measured.peakMB, defaultMemoryLimitMB)
	}
	measure("payload", payloadRowsSQL, "", "--envelope", "payload")
	measure("payload-uncompressed", payloadRowsSQL, ", COMPRESSION uncompressed", "--envelope", "payload")
	measure("nested", nestedRowsSQL, "")
}

// measureAvroSource links each file many times, because fastavro takes minutes to write a million events.
func measureAvroSource(b *bench) {
	const copyCount = 16
	c := b.loadCorpus(sample.Options{Events: referenceCorpus.Events / copyCount, Files: 1, Seed: 1})
	_, parquetPath := b.convertToParquet(c, "nested.parquet", nestedRowsSQL, "")
	ndjson := b.multiplyCorpus(c, copyCount)
	subjects := []subject{b.newReplaySubject("gzipped NDJSON", ndjson.dir, ndjson.Events)}
	codecs := []string{"deflate", "snappy"}
	for _, codec := range codecs {
		converted, _ := b.convertCorpus(c, codec+".avro", func(path string) error {
			return stack.ConvertParquet(context.Background(), parquetPath, map[string]string{path: fmt.Sprintf(`{"codec":%q}`, codec)})
		})
		subjects = append(subjects, b.newReplaySubject("Avro, "+codec, b.multiplyCorpus(converted, copyCount).dir, ndjson.Events))
	}
	summaries := b.compare(subjects...)
	for i, codec := range codecs {
		b.recordAtMost(codec+": time over gzipped NDJSON", summaries[1+i].relativeWall, 2)
		b.recordAtMost(codec+": peak MB", summaries[1+i].peakMB, defaultMemoryLimitMB)
	}
}
