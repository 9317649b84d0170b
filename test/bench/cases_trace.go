package main

import (
	"encoding/json"
	"slices"

	"github.com/eventreplay/replay/test/harness"
	"github.com/eventreplay/replay/test/stack"
)

func measureTrace(b *bench) { b.measureTraceIn(b.loadLargeArchive()) }

func measureTraceWithHourlyIndex(b *bench) {
	b.measureTraceIn(b.loadLargeArchiveWithLayout(hourlyLayout))
}

func (b *bench) measureTraceIn(a largeArchive) {
	stopReplicas(b.StartLeader()) // the state then shows that the service has no suppression lists
	b.uploadLargeArchive(a)
	failedNumber := a.eventCount / 2 / eventsPerFailure * eventsPerFailure
	summaries := b.compare(
		b.newTraceSubject(a, "--message-id", a.getMessageID(failedNumber), []int{failedNumber}),
		b.newTraceSubject(a, "--user-id", a.getUserID(failedNumber), a.listUserEvents(failedNumber)))
	b.recordAtMost("seconds for a message id", summaries[0].wallSeconds, 2)
	b.recordAtMost("seconds for a user id", summaries[1].wallSeconds, 2)
}

// newTraceSubject returns a subject that must find exactly the events with expectedNumbers, and their failures.
func (b *bench) newTraceSubject(a largeArchive, flag, id string, expectedNumbers []int) subject {
	name := "replayctl trace " + flag
	type tracedEvent struct {
		MessageID string            `json:"message_id"`
		Failures  []json.RawMessage `json:"failures"`
	}
	isExpected := func(event tracedEvent, n int) bool {
		return event.MessageID == a.getMessageID(n) && (len(event.Failures) == 1) == a.hasFailed(n)
	}
	return subject{name: name, runTrial: func() stack.Usage {
		program := b.RunCtl("trace", flag, id, "--json").ExpectExitCode(0)
		var events []tracedEvent
		harness.RequireNoError(b, json.Unmarshal([]byte(program.Stdout()), &events))
		if !slices.EqualFunc(events, expectedNumbers, isExpected) {
			b.Fatalf("%s did not find the events %v with their failures\n%s", name, expectedNumbers, program)
		}
		return program.Usage()
	}}
}
