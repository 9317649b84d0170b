//go:build integration

package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/eventreplay/replay/internal/sample"
	"github.com/eventreplay/replay/test/harness"
	"github.com/eventreplay/replay/test/stack"
)

// The options with which each outside program writes a file, by a part of the file's name.
var (
	duckDBOptions = map[string]string{
		"none": "COMPRESSION uncompressed", "snappy": "COMPRESSION snappy", "gzip": "COMPRESSION gzip", "zstd": "COMPRESSION zstd",
		"lz4": "COMPRESSION lz4_raw", "brotli": "COMPRESSION brotli", "v2": "PARQUET_VERSION v2",
	}
	pythonOptions = map[string]string{
		"none.parquet": `{"compression":"none"}`, "snappy.parquet": `{"compression":"snappy"}`, "gzip.parquet": `{"compression":"gzip"}`,
		"zstd.parquet": `{"compression":"zstd"}`, "lz4.parquet": `{"compression":"lz4"}`, "brotli.parquet": `{"compression":"brotli"}`,
		"v2.parquet":    `{"data_page_version":"2.0","use_dictionary":false,"write_page_checksum":true,"row_group_size":300,"data_page_size":2000}`,
		"spark.parquet": `{"flavor":"spark","use_deprecated_int96_timestamps":true,"use_compliant_nested_type":false,"store_decimal_as_integer":true}`,
		"null.avro":     `{"codec":"null"}`, "deflate.avro": `{"codec":"deflate"}`, "snappy.avro": `{"codec":"snappy"}`,
		"zstandard.avro": `{"codec":"zstandard"}`, "bzip2.avro": `{"codec":"bzip2"}`,
	}
)

// writeInEveryFormat writes the result of query with each writer and option, and returns the directory and its files' names.
func writeInEveryFormat(t *testing.T, query string) (dir string, names []string) {
	t.Helper()
	duckdb, err := stack.InstallCondaProgram(t.Context(), "duckdb-cli", "duckdb")
	harness.RequireNoError(t, err)
	dir = t.TempDir()
	sql := "SET autoinstall_known_extensions = false; CREATE TABLE events AS " + query + ";"
	for name, options := range duckDBOptions {
		sql += fmt.Sprintf("COPY events TO 'duckdb-%s.parquet' (FORMAT parquet, %s);", name, options)
	}
	_, err = stack.RunCommand(t.Context(), dir, duckdb, "-no-init", "-bail", "-c", sql)
	harness.RequireNoError(t, err)
	optionsByTarget := map[string]string{}
	for name, options := range pythonOptions {
		optionsByTarget[filepath.Join(dir, "python-"+name)] = options
	}
	harness.RequireNoError(t, stack.ConvertParquet(t.Context(), filepath.Join(dir, "duckdb-snappy.parquet"), optionsByTarget))
	entries, err := os.ReadDir(dir)
	harness.RequireNoError(t, err)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return dir, names
}

func writeSampleEvents(t *testing.T, count int) string {
	t.Helper()
	generator := sample.NewGenerator(1)
	var lines strings.Builder
	for i := range count {
		lines.WriteString(generator.Event(sample.StartTime.Add(time.Duration(i)*time.Second)) + "\n")
	}
	return harness.WriteFile(t, t.TempDir(), "original.json", lines.String())
}

// decodeWithoutNulls returns the value of an event, regardless of the order of its members and the notation of its numbers.
func decodeWithoutNulls(t *testing.T, event string) (value any) {
	t.Helper()
	harness.RequireNoError(t, json.Unmarshal([]byte(event), &value))
	deleteNullMembers(value)
	return value
}

func deleteNullMembers(value any) {
	switch value := value.(type) {
	case map[string]any:
		maps.DeleteFunc(value, func(_ string, member any) bool { return member == nil })
		deleteNullMembers(slices.Collect(maps.Values(value)))
	case []any:
		for _, element := range value {
			deleteNullMembers(element)
		}
	}
}

func TestRowFormats_NestedRowsOfOutsideWritersMatchOriginals(t *testing.T) {
	d := newDeployment(t)
	original := writeSampleEvents(t, 400)
	expected := replayByObject(t, d, original)[0]
	dir, names := writeInEveryFormat(t, fmt.Sprintf("FROM read_json('%s', sample_size = -1, field_appearance_threshold = 0)", original))
	replayed := replayByObject(t, d, dir)
	for index, name := range names {
		if len(replayed[index]) != len(expected) {
			t.Fatalf("%s: got %d events, expected %d", name, len(replayed[index]), len(expected))
		}
		for row, event := range replayed[index] {
			if !reflect.DeepEqual(decodeWithoutNulls(t, event), decodeWithoutNulls(t, expected[row])) {
				t.Fatalf("%s: row %d is\n%s, expected\n%s", name, row+1, event, expected[row])
			}
		}
	}
}

// DuckDB writes these payloads as one page, which is large enough to be streamed.
func TestRowFormats_PayloadColumnOfOutsideWritersMatchesOriginals(t *testing.T) {
	d := newDeployment(t)
	original := writeSampleEvents(t, 2000)
	expected := replayByObject(t, d, original)[0]
	dir, names := writeInEveryFormat(t, fmt.Sprintf("SELECT 'other' AS source, json::VARCHAR AS body FROM read_ndjson_objects('%s')", original))
	replayed := replayByObject(t, d, dir, "--envelope", "body")
	for index, name := range names {
		if !slices.Equal(replayed[index], expected) {
			t.Errorf("%s: its %d events differ from the %d originals", name, len(replayed[index]), len(expected))
		}
	}
}

func TestRowFormats_TypesOfOutsideWritersAreExact(t *testing.T) {
	const query = `SELECT 'page' AS type, 'web' AS writeKey, 9007199254740993 AS userId, TIMESTAMPTZ '2026-07-03 11:00:00.000001+02' AS receivedAt,
		NULL::VARCHAR AS absent, -19.90::DECIMAL(9, 2) AS price, -12345678901234567890.123456789::DECIMAL(38, 9) AS wide, 0.1::FLOAT AS ratio,
		'\xFF\x00'::BLOB AS bytes, DATE '1969-12-31' AS day, TIME '23:59:59.5' AS clock, '01234567-89ab-cdef-0123-456789abcdef'::UUID AS id,
		[[1, NULL], [], NULL] AS lists, MAP {'a': {'on': true}, 'b': NULL} AS map`
	const expected = `{"type":"page","writeKey":"web","userId":9007199254740993,"receivedAt":"2026-07-03T09:00:00.000001Z",` +
		`"price":-19.90,"wide":-12345678901234567890.123456789,"ratio":0.1,"bytes":"/wA=","day":"1969-12-31","clock":"23:59:59.500",` +
		`"id":"01234567-89ab-cdef-0123-456789abcdef","lists":[[1,null],[],null],"map":{"a":{"on":true}}}`
	d := newDeployment(t)
	dir, names := writeInEveryFormat(t, query)
	replayed := replayByObject(t, d, dir)
	for index, name := range names {
		if !slices.Equal(replayed[index], []string{expected}) {
			t.Errorf("%s: got\n%s, expected\n%s", name, replayed[index], expected)
		}
	}
}
