package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/eventreplay/replay/control/client"
	"github.com/eventreplay/replay/control/display"
)

func (a *app) newListSecretsCommand() *cobra.Command {
	return &cobra.Command{Use: "secrets", Short: "List the stored secrets, without their values", Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error {
		return a.withClient(cmd.Context(), 0, func(c *client.Client) error {
			var output table
			output.addRow("ID", "KEYS", "STORED BY", "DESCRIPTION")
			stored := c.ListSecrets()
			for _, secret := range stored {
				output.addRow(secret.ID, strings.Join(secret.Keys, ","), display.FormatSubmitter(secret.Sender), secret.Description)
			}
			return a.print(stored, output.String())
		})
	}}
}
