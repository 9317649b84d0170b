package main

import "github.com/eventreplay/replay/test/stack"

func measureBucketExport(b *bench) {
	c := b.loadCorpus(referenceCorpus)
	bucket := b.NewBucket()
	runExport := func(output string) stack.Usage { return b.runCtl("run", c.dir, "--output", output) }
	summaries := b.compare(
		b.newDirectorySubject("to a local directory", parquetRowsSQL, c.Events, runExport),
		b.newDirectorySubject("to MinIO", parquetRowsSQL, c.Events, func(dir string) stack.Usage {
			usage := runExport("s3://" + bucket.Name + "/out")
			bucket.MoveToDir("out/", dir)
			return usage
		}))
	b.recordAtMost("time over a local directory", summaries[1].relativeWall, 1.3)
	b.recordAtMost("peak MB", summaries[1].peakMB, defaultMemoryLimitMB)
}
