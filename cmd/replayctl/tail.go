package main

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/eventreplay/replay/control/client"
	"github.com/eventreplay/replay/control/display"
	"github.com/eventreplay/replay/internal/schema"
	"github.com/eventreplay/replay/internal/text"
)

func (a *app) newTailCommand() *cobra.Command {
	var options client.TailOptions
	const short = "Print a run's records as they are committed, until it ends; with --json, one object per line"
	cmd := a.newCommandForRun("tail RUN", short, func(ctx context.Context, c *client.Client, run *schema.Run) error {
		for record, err := range c.TailRun(ctx, run, options) {
			if err != nil {
				return err
			}
			if err := a.print(record, formatTailRecord(&record)); err != nil {
				return err
			}
		}
		return nil
	})
	cmd.Flags().BoolVar(&options.SkipCommitted, "new", false, "skip the records that are committed already")
	return cmd
}

func formatTailRecord(record *client.TailRecord) string {
	key := "null"
	if record.Key != nil {
		key = strconv.Quote(*record.Key)
	}
	routing := cmp.Or(display.FormatNames(slices.Concat(record.Integrations, record.IntegrationIDs)), "all integrations")
	value := record.Value
	if record.ValueBase64 != nil {
		value = "base64:" + base64.StdEncoding.EncodeToString(record.ValueBase64)
	}
	line := fmt.Sprintf("%d:%d  key %s  to %s  %s", record.Partition, record.Offset, key, routing, value)
	return text.EscapeNonPrintable(line) + "\n"
}
