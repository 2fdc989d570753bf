package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/queuety-pool/queuety-pool/internal/command/render"
	"github.com/queuety-pool/queuety-pool/internal/operator"
	"github.com/queuety-pool/queuety-pool/internal/settings"
	"github.com/queuety-pool/queuety-pool/internal/source/report"
)

func reporting(cmd *cobra.Command) *cobra.Command { return withNetwork(withSources(withFormat(cmd))) }

// labelled leaves out the columns that say nothing, unless a network or other sources than the default were asked for.
func (s *session) labelled(rows render.Rows) render.Rows {
	if s.Network == nil {
		rows = rows.Without("site_id", "site")
	}
	isOther := func(d report.Description) bool { return d.Source != operator.Sources[0].Source }
	if s.Network != nil || slices.ContainsFunc(possibleSources(s.Target), isOther) {
		return rows
	}
	return rows.Without("source", "group", "schedule")
}

func statusCommand() *cobra.Command {
	return reporting(&cobra.Command{
		Use: "status", Short: "Count the jobs of each queue", Args: exactly(0),
		RunE: onQueue(func(ctx context.Context, s *session) error {
			queues, err := s.Scope().Status(ctx, s.queues())
			if err != nil {
				return err
			}
			rows := s.labelled(render.Structs(queues))
			if !slices.ContainsFunc(queues, func(q report.QueueStatus) bool { return q.PausedHandlers != "" }) {
				rows = rows.Without("paused_handlers")
			}
			return rows.Print(os.Stdout, s.format)
		}),
	})
}

func listCommand() *cobra.Command {
	cmd := withFilter(reporting(&cobra.Command{Use: "list", Short: "List the newest jobs", Args: exactly(0)}))
	statuses := commaList("")
	cmd.Flags().Var(statuses, "status", "only jobs that are `pending|processing|completed|failed|buried|canceled`, or any of a list of those")
	limit := cmd.Flags().Int("limit", 50, "at most `N` jobs of each source")
	cmd.RunE = onQueue(func(ctx context.Context, s *session) error {
		filter, err := s.filter()
		if err == nil {
			filter.Statuses, err = parseStatuses(statuses.String())
		}
		if err != nil {
			return err
		}
		if *limit < 1 || *limit > 100_000 {
			return settings.Errorf("--limit is %d: want 1 to 100000", *limit)
		}
		newest, err := s.Scope().List(ctx, filter, *limit)
		if err != nil {
			return err
		}
		for i, job := range newest {
			if s.format != render.Table {
				break
			}
			newest[i].Payload = gist(job.Payload)
			if job.Error != nil {
				*job.Error = gist(*job.Error)
			}
		}
		return s.labelled(render.Structs(newest)).Print(os.Stdout, s.format)
	})
	return cmd
}

func parseStatuses(list string) (statuses []string, err error) {
	for _, text := range strings.FieldsFunc(list, func(r rune) bool { return r == ',' }) {
		status, err := choose("--status", report.StatusAsTyped(text), report.Statuses()...)
		if err != nil {
			return nil, err
		}
		statuses = append(statuses, status)
	}
	return statuses, nil
}

// gist is as much of an error as fits in a table.
func gist(message string) string {
	const width = 80
	first, _, _ := strings.Cut(strings.TrimSpace(message), "\n")
	if short := fmt.Sprintf("%.*s", width, strings.TrimSpace(first)); short != strings.TrimSpace(message) {
		return short + "…"
	}
	return first
}

func statsCommand() *cobra.Command {
	cmd := reporting(&cobra.Command{Use: "stats", Short: "Say how often each handler has failed, and how long it takes", Args: exactly(0)})
	sinceText := cmd.Flags().String("since", "1h", "the attempts that have ended since this `TIME`: 2h, 7d, or 2025-03-01 14:30 in UTC")
	cmd.RunE = onQueue(func(ctx context.Context, s *session) error {
		since, err := parseSince(*sinceText)
		if err != nil {
			return err
		}
		stats, err := s.Scope().Stats(ctx, s.queues(), since)
		if err != nil {
			return err
		}
		rows := s.labelled(render.Structs(stats.Handlers))
		if s.format == render.Table && !stats.Total.Estimated {
			rows = rows.Without("estimated")
		}
		return rows.Print(os.Stdout, s.format)
	})
	return cmd
}
