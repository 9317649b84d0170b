package main

import (
	"cmp"
	"slices"

	"github.com/spf13/cobra"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/internal/doctor"
)

func (a *app) newDoctorCommand() *cobra.Command {
	var role, secretFile string
	cmd := &cobra.Command{Use: "doctor [SOURCE]", Short: "Check Kafka, the settings and a bucket or directory, and say what to fix", Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if !slices.Contains(doctor.Roles, doctor.Role(role)) {
				return config.Invalid("--role", "takes service, admin or viewer")
			}
			var source *config.SourceConfig
			if len(args) == 1 {
				source = new(config.SourceConfig)
				if err := source.SetSource(args[0]); err != nil {
					return err
				}
			}
			deps, err := a.loadDependencies()
			if err != nil {
				return err
			}
			defer deps.Close()
			checker := doctor.Doctor{Settings: deps.Settings, Cluster: deps.Cluster, Sinks: deps.NewSinkRegistry(), Observer: deps.Metrics, Logger: deps.Logger}
			checker.Secret, err = loadSecretOrIdentity(deps, secretFile)
			if err != nil {
				return err
			}
			checker.Identity = deps.Identity
			results := checker.RunChecks(cmd.Context(), doctor.Role(role), source)
			return cmp.Or(cmd.Context().Err(), a.printCheckResults(results))
		}}
	cmd.Flags().StringVar(&role, "role", string(doctor.ServiceRole), "the `ROLE` whose requirements to check: service, admin or viewer")
	cmd.Flags().StringVar(&secretFile, "secret-file", "", "the secret `FILE` that an HTTP sink's credentials come from")
	return cmd
}

// printCheckResults returns exitFailed if a check has failed.
func (a *app) printCheckResults(results []doctor.CheckResult) error {
	var output table
	var outcome error
	for _, result := range results {
		label := "ok"
		if !result.OK {
			label = "FAIL"
			outcome = exitFailed
		}
		output.addRow(label, result.Check, result.Detail)
	}
	return cmp.Or(a.print(results, output.String()), outcome)
}
