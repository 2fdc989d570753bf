package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/queuety-pool/queuety-pool/internal/command/render"
	"github.com/queuety-pool/queuety-pool/internal/database/sqltext"
	"github.com/queuety-pool/queuety-pool/internal/operator"
	"github.com/queuety-pool/queuety-pool/internal/source/report"
)

func inspectCommand() *cobra.Command {
	cmd := withSources(withFormat(&cobra.Command{Use: "inspect ID", Short: "Show a job: why it waits, its last error, its log, and where each attempt ran", Args: exactly(1)}))
	withReadings := cmd.Flags().Bool("readings", false, "also show how the machine was at each attempt")
	return onOneSite(cmd, func(ctx context.Context, s *session) error {
		id, err := jobID(s.args[0])
		if err != nil {
			return err
		}
		inspection, err := s.Scope().Inspect(ctx, id)
		if err != nil {
			return err
		}
		job := s.labelled(render.Structs([]report.Job{inspection.Job}))
		if s.format != render.Table {
			job.Data = inspection // only JSON has room for the log
			return job.Print(os.Stdout, s.format)
		}
		if inspection.Waiting != nil {
			printWaiting(inspection)
		}
		if inspection.LastFailure != nil {
			printFailure(inspection)
		}
		job.Cells[0][slices.Index(job.Columns, "payload")] = inspection.Readable()
		printFields(job)
		return printLog(inspection, *withReadings)
	})
}

func printWaiting(inspection report.Inspection) {
	text := inspection.Waiting.Text
	if holders := inspection.Waiting.HeldBy; len(holders) > 0 {
		text += "\nIt waits for job " + strings.ReplaceAll(sqltext.IDList(holders), ",", ", ") + "."
	}
	printBlock(fmt.Sprintf("Job %d has not started", inspection.ID), text)
}

func printFailure(inspection report.Inspection) {
	failure := inspection.LastFailure
	heading := fmt.Sprintf("Job %d is %s. Its last error", inspection.ID, inspection.Status)
	if failure.Attempt != nil {
		heading += fmt.Sprintf(", in attempt %d", *failure.Attempt)
	}
	for _, part := range [][2]string{{"at", failure.At}, {"on", failure.Machine}, {"of the class", failure.Class}} {
		if part[1] != "" {
			heading += ", " + part[0] + " " + part[1]
		}
	}
	printBlock(heading, failure.Error)
	printBlock("Its trace", failure.Trace)
	printBlock("The end of its output", failure.Output)
}

// printBlock indents each line, so that a job's text cannot pass for the command's own.
func printBlock(heading, text string) {
	if text == "" {
		return
	}
	_ = say("%s:", heading)
	for line := range strings.Lines(text) {
		_ = say("    %s", strings.ReplaceAll(strings.TrimRight(line, "\r\n"), "\t", "    "))
	}
	fmt.Println()
}

func printFields(job render.Rows) {
	for i, column := range job.Columns {
		value := job.Cells[0][i]
		if text, isText := value.(string); isText && column == "error_message" {
			value = gist(text)
		}
		if value != nil {
			_ = say("%-18s %s", column, render.Text(value))
		}
	}
	fmt.Println()
}

func printLog(inspection report.Inspection, withReadings bool) error {
	if of, _ := operator.Sources.Named(inspection.Source); !of.Buries {
		return render.Structs(inspection.Logs, "created_at", "event").Print(os.Stdout, render.Table)
	}
	rows := render.Structs(inspection.Logs, "created_at", "event", "attempt", "duration_ms", "memory_peak_kb")
	rows.Columns = append(rows.Columns, "machine", "error_message", "reading")
	for i, entry := range inspection.Logs {
		where, message := entry.Context.Pool(), ""
		if entry.Error != nil {
			message = gist(*entry.Error)
		}
		rows.Cells[i][slices.Index(rows.Columns, "event")] = entry.InWords()
		rows.Cells[i] = append(rows.Cells[i], where.Machine, message, inPairs(where.Reading))
	}
	if !withReadings {
		rows = rows.Without("reading")
	}
	return rows.Print(os.Stdout, render.Table)
}
