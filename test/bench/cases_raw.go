package main

import "github.com/eventreplay/replay/test/stack"

// measureRawPayload replays the same records with each payload, from their topic and from an archive that was written with that payload.
func measureRawPayload(b *bench) {
	c := b.loadCorpus(referenceCorpus)
	b.fillIngestTopic(c)
	archiveDirs := map[string]string{}
	for _, payload := range []string{"json", "raw"} {
		archiveDirs[payload] = b.TempDir()
		b.Settings.Set("ingest.payload", payload)
		b.recordUsage("archiving with payload "+payload, b.archiveToDirectory(archiveDirs[payload], c.Events))
	}
	newSubject := func(name, payload, source string, flags ...string) subject {
		name += ", payload " + payload
		runReplay := func() stack.Usage {
			b.Settings.Set("ingest.payload", payload).Set("archive.url", archiveDirs[payload])
			return b.runForeground(source, append(flags, "--sink", "replayed")...)
		}
		return b.newSinkSubject(name, runReplay, func(topic string) { b.expectCount(name, int(b.CountRecords(topic)), c.Events) })
	}
	comparePayloads := func(name, source string, flags ...string) {
		summaries := b.compare(newSubject(name, "json", source, flags...), newSubject(name, "raw", source, flags...))
		b.recordAtMost(name+": time over the built-in shape", summaries[1].relativeWall, 1)
		b.recordAtMost(name+": peak MB", summaries[1].peakMB, defaultMemoryLimitMB)
	}
	comparePayloads("a topic", "kafka://"+b.Topic, "--from", "0")
	comparePayloads("the archive", "archive")
}
