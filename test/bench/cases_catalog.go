package main

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/eventreplay/replay/internal/sample"
	"github.com/eventreplay/replay/test/harness"
	"github.com/eventreplay/replay/test/stack"
)

// monthCorpus has an object for each hour of 30 days.
var monthCorpus = sample.Options{Events: 3_000_000, Files: 720, Seed: 1}

const catalogURLVariable = "REPLAY_CATALOG_URL"

// incidentQuery is one question about monthCorpus, as flags of replayctl and as a DuckDB condition on the column json.
type incidentQuery struct {
	name         string
	flags        []string
	conditionSQL string
}

const (
	windowStart  = "2026-07-20T09:00:00.000Z"
	windowEnd    = "2026-07-20T10:59:59.999Z"
	windowPrefix = "year=2026/month=07/day=20/hour="
)

// windowHours follow windowPrefix in the keys of the window's objects. An event's timestamp can precede its object's hour.
var windowHours = []string{"09", "10", "11"}

var windowQuery = incidentQuery{
	name:  "window",
	flags: []string{"--from", windowStart, "--to", windowEnd},
	conditionSQL: `list_filter(json_extract_string(json, ['$.receivedAt', '$.timestamp', '$._metarouter.timestamp']), lambda t: t IS NOT NULL)[1]
BETWEEN '` + windowStart + `' AND '` + windowEnd + `'`,
}

// newUserQuery selects the user of the first event in c that has a userId. A user has about 15 events, each in another object.
func (b *bench) newUserQuery(c corpus) incidentQuery {
	userID := b.queryValue(fmt.Sprintf(`SELECT json->>'userId' AS id FROM read_ndjson_objects('%s/events/year=2026/month=07/day=03/**/*.json.gz')
WHERE id IS NOT NULL LIMIT 1`, c.dir))
	return incidentQuery{name: "user", flags: []string{"--user-id", userID}, conditionSQL: fmt.Sprintf(`(json->>'userId') = '%s'`, userID)}
}

// newQuerySubject returns a dry run of query with the catalog at catalogURL, or with an empty one if that is "".
// The first trial of any subject sets eventCount, and the others must find as many events.
func (b *bench) newQuerySubject(name, source string, query incidentQuery, catalogURL string, eventCount *int) subject {
	s := subject{name: name, runTrial: func() stack.Usage {
		program := b.RunCtl(slices.Concat([]string{"run", source, "--dry-run", "--json"}, query.flags)...).ExpectExitCode(0)
		run := program.ParseRun()
		b.expectSameCount(name, int(run.Events.Delivered), eventCount)
		if isWarm := catalogURL != ""; isWarm != (run.Pruned.Objects > 0) {
			b.Fatalf("%s: %d objects were pruned, expected some only with a warm catalog", name, run.Pruned.Objects)
		}
		return program.Usage()
	}}
	if catalogURL == "" {
		return s
	}
	return b.addEnvVariable(catalogURLVariable, catalogURL, s)
}

func (b *bench) expectSameCount(name string, actual int, expected *int) {
	if *expected == 0 {
		*expected = actual
	}
	b.expectCount(name, actual, *expected)
}

// fillCatalog reads all of source into the catalog at catalogURL, and records that run.
func (b *bench) fillCatalog(name, source, catalogURL string) {
	fill := subject{runTrial: func() stack.Usage {
		return b.runCtl(slices.Concat([]string{"run", source, "--dry-run"}, windowQuery.flags)...)
	}}
	b.recordUsage(name, b.addEnvVariable(catalogURLVariable, catalogURL, fill).runTrial())
}

// newDuckDBCountSubject returns the peer that counts the events of query in the files that globs match.
func (b *bench) newDuckDBCountSubject(name string, globs []string, query incidentQuery, eventCount *int) subject {
	sql := fmt.Sprintf("SELECT count(*) FROM read_ndjson_objects(['%s'], hive_partitioning = false) WHERE %s", strings.Join(globs, "', '"), query.conditionSQL)
	return markAsPeer(subject{name: name, runTrial: func() stack.Usage {
		cmd := b.newDuckDBCommand("SET autoinstall_known_extensions = false; " + sql)
		var output strings.Builder
		cmd.Stdout = &output
		usage := b.waitForPeer(b.startPeer(cmd))
		count, err := strconv.Atoi(strings.TrimSpace(output.String()))
		harness.RequireNoError(b, err)
		b.expectSameCount(name, count, eventCount)
		return usage
	}})
}

// timeDuckDB returns the time of query on the whole prefix dir, from one run. It also records that of the window on a hand-picked glob.
func (b *bench) timeDuckDB(dir string, query incidentQuery, eventCount *int) summary {
	if query.name == windowQuery.name {
		var globs []string
		for _, hour := range windowHours {
			globs = append(globs, dir+windowPrefix+hour+"/*.json.gz")
		}
		b.compareWithoutBroker(b.runCount, b.newDuckDBCountSubject("window, local: DuckDB on a hand-picked glob", globs, query, eventCount))
	}
	return b.measureOnce(b.newDuckDBCountSubject(query.name+", local: DuckDB on the prefix (one run)", []string{dir + "**/*.json.gz"}, query, eventCount))
}

// timeQuery returns the time of query on source with the warm catalog at catalogURL, and records one run with a cold catalog.
func (b *bench) timeQuery(storeName, source, catalogURL string, query incidentQuery, eventCount *int) summary {
	prefix := query.name + ", " + storeName + ": "
	b.measureOnce(b.newQuerySubject(prefix+"cold catalog (one run)", source, query, "", eventCount))
	return b.compareWithoutBroker(b.runCount, b.newQuerySubject(prefix+"warm catalog", source, query, catalogURL, eventCount))[0]
}

// compareWithoutBroker is compare for subjects that do not use Kafka, and whose input is in the page cache, so need no warm-up.
func (b *bench) compareWithoutBroker(roundCount int, subjects ...subject) []summary {
	return b.measure(&comparison{subjects: subjects, roundCount: roundCount})
}

// measureIncidentQueries gives DuckDB only local files, which favours it, because conda-forge's build of its S3 extension is unsigned.
func measureIncidentQueries(b *bench) {
	c := b.loadHourlyCorpus(monthCorpus)
	localSource := c.dir + "/events/"
	localCatalog := b.TempDir()
	b.fillCatalog("local: the run that fills the catalog", localSource, localCatalog)
	bucketURL := "s3://" + b.Upload(c.dir)
	b.fillCatalog("MinIO: the run that fills the catalog, which is in MinIO too", bucketURL+"/events/", bucketURL+"/catalog")

	for _, query := range []incidentQuery{windowQuery, b.newUserQuery(c)} {
		eventCount := new(int)
		peer := b.timeDuckDB(localSource, query, eventCount)
		local := b.timeQuery("local", localSource, localCatalog, query, eventCount)
		b.recordSpeedUp(query.name+", warm, local: times as fast as DuckDB on the prefix", local, peer, 20)
		remote := b.timeQuery("MinIO", bucketURL+"/events/", bucketURL+"/catalog", query, eventCount)
		b.recordSpeedUp(query.name+", warm, MinIO: times as fast as DuckDB on the local prefix", remote, peer, 1)
	}
}

// linkTenfold returns a prefix with ten hard links to each object of c, except that the objects of the window have one.
func (b *bench) linkTenfold(c corpus) string {
	dir, err := stack.EnsureCached(filepath.Base(filepath.Dir(c.dir))+"-tenfold", func(dir string) error {
		defer syscall.Sync()
		return walkFiles(c.dir, func(relativePath string) error {
			linkCount := 10
			if slices.ContainsFunc(windowHours, func(hour string) bool { return strings.Contains(relativePath, windowPrefix+hour) }) {
				linkCount = 1
			}
			for copyNumber := range linkCount { // each copy has its own hourly directories, as ten months would
				linkDir := filepath.Join(dir, "archive", strconv.Itoa(copyNumber), filepath.Dir(relativePath))
				if err := createLinks(filepath.Join(c.dir, relativePath), linkDir, 1); err != nil {
					return err
				}
			}
			return nil
		})
	})
	harness.RequireNoError(b, err)
	return filepath.Join(dir, "archive")
}

// newListingSubject returns a run that lists source, and ends at its first event.
func (b *bench) newListingSubject(name, source string) subject {
	return b.addEnvVariable("REPLAY_CATALOG_ENABLED", "false", subject{name: name, runTrial: func() stack.Usage {
		return b.runCtl("run", source, "--dry-run", "--order", "archive", "--limit", "1")
	}})
}

func measureIncidentTenfold(b *bench) {
	c := b.loadHourlyCorpus(monthCorpus)
	tenfoldDir := b.linkTenfold(c) // before the catalog is filled, because a new link changes a file's change time
	monthCatalog := b.TempDir()
	tenfoldCatalog := b.TempDir()
	b.fillCatalog("720 objects: the run that fills the catalog", c.dir, monthCatalog)
	b.fillCatalog("7,173 hard links to them: the run that fills the catalog", tenfoldDir, tenfoldCatalog)
	eventCount := new(int)
	summaries := b.compareWithoutBroker(5*b.runCount,
		b.newQuerySubject("720 objects: window, warm catalog", c.dir, windowQuery, monthCatalog, eventCount),
		b.newQuerySubject("7,173 hard links: window, warm catalog", tenfoldDir, windowQuery, tenfoldCatalog, eventCount),
		b.newListingSubject("720 objects: listing", c.dir),
		b.newListingSubject("7,173 hard links: listing", tenfoldDir))
	addedListingSeconds := summaries[3].wallSeconds - summaries[2].wallSeconds
	b.recordAtMost("time at ten times the objects, without the added listing", (summaries[1].wallSeconds-addedListingSeconds)/summaries[0].wallSeconds, 2)
}

func measureCatalogFill(b *bench) {
	c := b.loadCorpus(referenceCorpus)
	disableCatalog := func(s subject) subject { return b.addEnvVariable("REPLAY_CATALOG_ENABLED", "false", s) }
	summaries := b.compare(
		disableCatalog(b.newReplaySubject("to Kafka, no catalog", c.dir, c.Events)),
		b.newReplaySubject("to Kafka, filling an empty catalog", c.dir, c.Events),
		disableCatalog(b.newDryRunSubject("dry run, no catalog", c)),
		b.newDryRunSubject("dry run, filling an empty catalog", c))
	b.recordAtMost("to Kafka: time with filling over that without", summaries[1].relativeWall, 1.05)
	b.recordAtMost("to Kafka: CPU time with filling over that without", summaries[1].cpuSeconds/summaries[0].cpuSeconds, 1.05)
	b.recordAtMost("dry run: CPU time with filling over that without", summaries[3].cpuSeconds/summaries[2].cpuSeconds, 1.05)
	b.recordAtMost("peak MB", max(summaries[1].peakMB, summaries[3].peakMB), defaultMemoryLimitMB)

	month := b.loadHourlyCorpus(monthCorpus)
	catalogDir := b.TempDir()
	b.fillCatalog("720 hourly objects: the run that fills the catalog", month.dir, catalogDir)
	catalogBytes := b.sumFileSizes(catalogDir)
	b.recordSize("the catalog of 720 hourly objects", catalogBytes)
	b.recordAtMost("its size in percent of the gzipped source", 100*float64(catalogBytes)/float64(b.sumFileSizes(month.dir)), 3)
}
