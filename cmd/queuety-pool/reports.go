package main

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/queuety-pool/queuety-pool/internal/command/render"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/operator"
	"github.com/queuety-pool/queuety-pool/internal/settings"
)

func report(cmd *cobra.Command) *cobra.Command { return withNetwork(withSources(withFormat(cmd))) }

// labelled leaves out the columns that say nothing, unless a network or other sources than Queuety were asked for.
func (s *session) labelled(rows render.Rows) render.Rows {
	if s.Network == nil {
		rows = rows.Without("site_id", "site")
	}
	if s.Hooks != nil {
		return rows
	}
	return rows.Without("source", "group", "schedule")
}

func statusCommand() *cobra.Command {
	return report(&cobra.Command{
		Use: "status", Short: "Count the jobs of each queue", Args: exactly(0),
		RunE: onQueue(func(ctx context.Context, s *session) error {
			queues, err := s.Reports().Status(ctx, s.queues())
			if err != nil {
				return err
			}
			return s.labelled(render.Structs(queues)).Print(os.Stdout, s.format)
		}),
	})
}

func listCommand() *cobra.Command {
	cmd := report(&cobra.Command{Use: "list", Short: "List the newest jobs", Args: exactly(0)})
	status := cmd.Flags().String("status", "", "only jobs that are `pending|processing|completed|failed|buried|canceled`")
	limit := cmd.Flags().Int("limit", 50, "at most `N` jobs of each source")
	cmd.RunE = onQueue(func(ctx context.Context, s *session) (err error) {
		if *status != "" {
			*status, err = choose("--status", *status, operator.Pending, operator.Processing, operator.Completed, operator.Failed, operator.Buried, operator.Canceled)
		}
		if err != nil {
			return err
		}
		if *limit < 1 || *limit > 100_000 {
			return settings.Errorf("--limit is %d: want 1 to 100000", *limit)
		}
		newest, err := s.Reports().List(ctx, s.queues(), *status, *limit)
		if err != nil {
			return err
		}
		return s.labelled(render.Structs(newest)).Print(os.Stdout, s.format)
	})
	return cmd
}

func inspectCommand() *cobra.Command {
	cmd := withSources(withFormat(&cobra.Command{Use: "inspect ID", Short: "Show a job, its log, and where each attempt ran", Args: exactly(1)}))
	return onOneSite(cmd, func(ctx context.Context, s *session) error {
		id, err := jobID(s.args[0])
		if err != nil {
			return err
		}
		inspection, err := s.Operator().Inspect(ctx, id)
		if err != nil {
			return err
		}
		return printInspection(s, inspection)
	})
}

func printInspection(s *session, inspection operator.Inspection) error {
	job, format := s.labelled(render.Structs([]operator.Job{inspection.Job})), s.format
	if format != render.Table {
		job.Data = inspection // only JSON has room for the log
		return job.Print(os.Stdout, format)
	}
	for i, column := range job.Columns {
		if value := job.Cells[0][i]; value != nil {
			_ = say("%-18s %s", column, render.Text(value))
		}
	}
	fmt.Println()
	if inspection.Source != jobs.Queuety.Name() {
		return render.Structs(inspection.Logs, "created_at", "event").Print(os.Stdout, format)
	}
	return render.Structs(inspection.Logs, "created_at", "event", "attempt", "duration_ms", "memory_peak_kb", "error_message", "context").Print(os.Stdout, format)
}
