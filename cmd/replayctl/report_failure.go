package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/control/client"
	"github.com/eventreplay/replay/internal/eventjson"
	"github.com/eventreplay/replay/internal/failurelog"
	"github.com/eventreplay/replay/internal/text"
)

// failureMembers pairs each member of a report with the help of its flag.
var failureMembers = []struct{ name, usage string }{
	{"message_id", "the `ID` of the event"},
	{"integration_id", "the `ID` of the integration that it did not reach"},
	{"write_key", "the event's write `KEY`"},
	{"source_topic", "the `TOPIC` that the event was consumed from, if several are archived"},
	{"failed_at", "the `TIME` of the failure (default now)"},
	{"received_at", "the `TIME` at which the event was received"},
	{"reason", "a short `TEXT` with the cause, with no payload"},
}

func (a *app) newReportFailureCommand() *cobra.Command {
	var file string
	flagValues := map[string]*string{}
	cmd := &cobra.Command{
		Use: "report-failure", Short: "Record that events did not reach an integration", Args: cobra.NoArgs,
		Long: `Record that events did not reach an integration.

Flags define one report. Without --message-id, reports are read as JSON lines from -f or stdin, and flags supply the members that a line lacks.`,
		Example: "  replayctl report-failure --message-id m-1042 --integration-id amplitude-eu --reason 'HTTP 503'\n  replayctl report-failure -f failures.ndjson",
		RunE: func(cmd *cobra.Command, _ []string) error {
			failures, err := collectFailures(file, flagValues)
			if err != nil {
				return err
			}
			deps, err := a.loadDependencies()
			if err != nil {
				return err
			}
			defer deps.Close()
			if err := client.ReportFailures(cmd.Context(), deps.Cluster, deps.Settings.Namespace, failures); err != nil {
				return err
			}
			return a.print(map[string]int{"reported": len(failures)}, fmt.Sprintln("reported", len(failures)))
		}}
	cmd.Flags().StringVarP(&file, "file", "f", "", "a `FILE` of reports, one JSON object per line")
	for _, member := range failureMembers {
		flagValues[member.name] = cmd.Flags().String(strings.ReplaceAll(member.name, "_", "-"), "", member.usage)
	}
	return cmd
}

// collectFailures validates every report, so that none is published unless all can be.
func collectFailures(file string, flagValues map[string]*string) ([]failurelog.Failure, error) {
	switch {
	case *flagValues["message_id"] != "" && file != "":
		return nil, config.Invalid("--message-id", "defines one report, so it cannot be combined with --file")
	case *flagValues["message_id"] != "":
		failure, err := completeFailure([]byte("{}"), flagValues)
		if err != nil {
			return nil, config.Invalid("the report", "%v", err)
		}
		return []failurelog.Failure{failure}, nil
	case file == "" && term.IsTerminal(int(os.Stdin.Fd())):
		return nil, config.Invalid("--message-id", "is required, unless reports come from -f or a pipe")
	case file == "" || file == "-":
		return readFailures("stdin", os.Stdin, flagValues)
	}
	lines, err := os.Open(file)
	if err != nil {
		return nil, config.Invalid("--file", "%v", err)
	}
	defer lines.Close()
	return readFailures(file, lines, flagValues)
}

func readFailures(name string, r io.Reader, flagValues map[string]*string) (failures []failurelog.Failure, err error) {
	lineNumber, err := text.EachLine(r, config.MaxDocumentBytes, func(line []byte) error {
		if len(bytes.TrimSpace(line)) == 0 {
			return nil
		}
		failure, err := completeFailure(line, flagValues)
		failures = append(failures, failure)
		return err
	})
	if err != nil {
		return nil, &config.Error{File: name, Line: lineNumber, Cause: err.Error()}
	}
	if len(failures) == 0 {
		return nil, config.Invalid(name, "holds no report; give --message-id, or JSON lines")
	}
	return failures, nil
}

func completeFailure(line []byte, flagValues map[string]*string) (failurelog.Failure, error) {
	var report eventjson.Event
	if !report.Parse(line) || !eventjson.IsObject(report.JSON()) {
		return failurelog.Failure{}, errors.New("a report is one JSON object on one line")
	}
	for member, value := range flagValues {
		quoted, _ := json.Marshal(value) // a string always encodes
		report.SetDefault(member, quoted)
	}
	return failurelog.ParseFailure(&report)
}
