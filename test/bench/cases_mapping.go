package main

import "slices"

// mappingFlags locate every field of both shapes of the reference corpus, with fallbacks, and with paths
// into an event's largest objects. The same files can therefore be replayed with and without a mapping.
var mappingFlags = []string{
	"--map=messageId=messageId", "--map=messageId=_metarouter.eventID",
	"--map=time=receivedAt", "--map=time=timestamp", "--map=time=_metarouter.timestamp",
	"--map=name=event", "--map=name=type", "--map=name=_metarouter.eventName",
	"--map=writeKey=writeKey", "--map=writeKey=_metarouter.writeKey",
	"--map=userId=context.traits.id", "--map=userId=properties.customer.id", "--map=userId=userId",
	"--map=anonymousId=anonymousId", "--map=anonymousId=_metarouter.anonymousID",
}

// measureMappedShape also times a narrow scope, where parsing is a larger share of the time than in a full replay.
func measureMappedShape(b *bench) {
	const maxRelativeTime = 1.15
	c := b.loadCorpus(referenceCorpus)
	compareMapped := func(name string, eventCount int, flags []string) {
		summaries := b.compare(
			b.newReplaySubject(name+", built-in", c.dir, eventCount, flags...),
			b.newReplaySubject(name+", mapped", c.dir, eventCount, slices.Concat(flags, mappingFlags)...))
		b.recordAtMost(name+": time over the built-in shape", summaries[1].relativeWall, maxRelativeTime)
	}
	compareMapped("all events", c.Events, nil)
	compareMapped("narrow", c.Narrow, narrowFlags)
}
