package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/queuety-pool/queuety-pool/internal/command/doctor"
	"github.com/queuety-pool/queuety-pool/internal/command/render"
	"github.com/queuety-pool/queuety-pool/internal/operator"
	"github.com/queuety-pool/queuety-pool/internal/operator/printable"
	"github.com/queuety-pool/queuety-pool/internal/settings"
)

func doctorCommand() *cobra.Command {
	cmd := withFormat(&cobra.Command{Use: "doctor", Short: "Check that a pool could run, and list the steps to start it", Args: exactly(0), RunE: runDoctor})
	addSettings(cmd.Flags(), settings.PoolFlag)
	addUnitFlag(cmd)
	return cmd
}

func runDoctor(cmd *cobra.Command, _ []string) error {
	service, err := adoptService(cmd)
	if err != nil {
		return err
	}
	in, err := begin(cmd, true)
	if err != nil {
		return err
	}
	defer in.flushLog()
	warnOfOverrides(cmd, in.log)
	warnOfUnusedFlags(in.settings, in.log)
	format, err := formatOf(cmd)
	if err != nil {
		return err
	}
	exam := doctor.Examine(cmd.Context(), in.inputs, in.settings, service, in.log)
	effective := effectiveSettings(exam.Settings)
	findings := render.Structs(exam.Findings)
	findings.Data = map[string]any{"settings": effective.Data, "findings": exam.Findings, "steps": exam.Steps()}
	if format == render.Table {
		_ = effective.Print(os.Stdout, format)
		fmt.Println()
	}
	if err := findings.Print(os.Stdout, format); err != nil {
		return err
	}
	if format == render.Table {
		printSteps(exam.Steps())
	}
	if exam.HasFailed() {
		return errors.New("a pool could not run here")
	}
	return nil
}

func printSteps(steps []doctor.Step) {
	if len(steps) == 0 {
		fmt.Println("\nThe pool is running. Apart from any warning above, nothing is left to do.")
		return
	}
	fmt.Println("\nNext steps")
	for i, step := range steps {
		fmt.Printf("\n%d. %s\n", i+1, printable.Text(step.What))
		for _, line := range step.Lines {
			fmt.Println("    ", printable.Text(strings.ReplaceAll(line, "\t", " ")))
		}
	}
}

type effectiveSetting struct {
	Variable string `json:"setting"`
	Value    string `json:"value"`
	Origin   string `json:"source"`
}

func effectiveSettings(s *settings.Settings) render.Rows {
	var rows []effectiveSetting
	for _, d := range settings.Definitions(operator.Sources) {
		value := s.Values[d.Name]
		if d.Name.IsSecret() && value.Text != "" {
			value.Text = "(hidden)"
		}
		rows = append(rows, effectiveSetting{d.Variable(), printable.WithoutPasswords(value.Text), value.Origin.String()})
	}
	return render.Structs(rows)
}
