package main

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/queuety-pool/queuety-pool/internal/command/render"
	"github.com/queuety-pool/queuety-pool/internal/settings"
	"github.com/queuety-pool/queuety-pool/store"
)

func statusCommand() *cobra.Command {
	return withFormat(&cobra.Command{
		Use: "status", Short: "Count the jobs of each queue", Args: exactly(0),
		RunE: onQueue(func(ctx context.Context, s *session) error {
			queues, err := s.Store.Status(ctx, s.queues(), s.Settings.Budgets)
			if err != nil {
				return err
			}
			rows := render.Rows{Data: queues, Columns: []string{
				"queue", "pending", "claimable", "delayed", "over_budget", "processing", "completed", "failed", "buried", "paused", "oldest_s",
			}}
			for _, q := range queues {
				var oldest any
				if q.OldestS != nil {
					oldest = *q.OldestS
				}
				rows.Cells = append(rows.Cells, []any{
					q.Queue, q.Pending, q.Claimable, q.Delayed, q.OverBudget, q.Processing, q.Completed, q.Failed, q.Buried, q.Paused, oldest,
				})
			}
			return rows.Print(os.Stdout, s.format)
		}),
	})
}

func listCommand() *cobra.Command {
	cmd := withFormat(&cobra.Command{Use: "list", Short: "List the newest jobs", Args: exactly(0)})
	status := cmd.Flags().String("status", "", "only jobs that are `pending|processing|completed|failed|buried`")
	limit := cmd.Flags().Int("limit", 50, "at most `N` jobs")
	cmd.RunE = onQueue(func(ctx context.Context, s *session) (err error) {
		if *status != "" {
			if *status, err = choose("--status", *status, "pending", "processing", "completed", "failed", "buried"); err != nil {
				return err
			}
		}
		if *limit < 1 || *limit > 100_000 {
			return settings.Errorf("--limit is %d: want 1 to 100000", *limit)
		}
		jobs, err := s.Store.List(ctx, s.queues(), *status, *limit)
		if err != nil {
			return err
		}
		return render.Records(jobs, "id", "queue", "handler", "status", "attempts", "priority", "created_at").Print(os.Stdout, s.format)
	})
	return cmd
}

func inspectCommand() *cobra.Command {
	return withFormat(&cobra.Command{
		Use: "inspect ID", Short: "Show a job, its log, and where each attempt ran", Args: exactly(1),
		RunE: onQueue(func(ctx context.Context, s *session) error {
			id, err := jobID(s.args[0])
			if err != nil {
				return err
			}
			job, logs, err := s.Store.Inspect(ctx, id)
			if err != nil {
				return err
			}
			if s.format != render.Table {
				rows := render.Records([]store.Record{job}, job.Columns...)
				rows.Data = store.Record{Columns: append(job.Columns, "logs"), Values: append(job.Values, logs)}
				return rows.Print(os.Stdout, s.format)
			}
			for i, column := range job.Columns {
				if value := job.Values[i]; value != nil {
					_ = say("%-18s %s", column, render.Text(value))
				}
			}
			fmt.Println()
			return render.Records(logs, "created_at", "event", "attempt", "duration_ms", "memory_peak_kb", "error_message", "context").Print(os.Stdout, s.format)
		}),
	})
}
