package main

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/queuety-pool/queuety-pool/internal/command/doctor"
	"github.com/queuety-pool/queuety-pool/internal/command/render"
	"github.com/queuety-pool/queuety-pool/internal/settings"
	"github.com/queuety-pool/queuety-pool/store"
)

func doctorCommand() *cobra.Command {
	cmd := withFormat(&cobra.Command{Use: "doctor", Short: "Print the effective settings, and check that a pool could run", Args: exactly(0), RunE: runDoctor})
	addSettings(cmd.Flags(), settings.PoolFlag)
	return cmd
}

func runDoctor(cmd *cobra.Command, _ []string) error {
	in, err := begin(cmd, true)
	if err != nil {
		return err
	}
	defer in.flushLog()
	format, err := formatOf(cmd)
	if err != nil {
		return err
	}
	exam := doctor.Examine(cmd.Context(), in.inputs, in.settings, in.log)
	effective := effectiveSettings(exam.Settings)
	findings := render.Rows{Columns: []string{"check", "result", "detail"}, Data: map[string]any{"settings": effective.Data, "findings": exam.Findings}}
	for _, f := range exam.Findings {
		findings.Cells = append(findings.Cells, []any{f.Check, f.Result, f.Detail})
	}
	if format == render.Table {
		_ = effective.Print(os.Stdout, format)
		fmt.Println()
	}
	if err := findings.Print(os.Stdout, format); err != nil {
		return err
	}
	if slices.ContainsFunc(exam.Findings, func(f doctor.Finding) bool { return f.Result == doctor.Fail }) {
		return errors.New("a pool could not run here")
	}
	return nil
}

func effectiveSettings(s *settings.Settings) render.Rows {
	columns := []string{"setting", "value", "source"}
	var records []store.Record
	for _, d := range settings.Definitions(&settings.Settings{}) {
		value := s.Values[d.Name]
		if d.Name == "DSN" && value.Text != "" {
			value.Text = "(hidden)"
		}
		records = append(records, store.Record{Columns: columns, Values: []any{d.Variable(), value.Text, value.Origin.String()}})
	}
	return render.Records(records, columns...)
}
