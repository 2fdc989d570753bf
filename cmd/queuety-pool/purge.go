package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/queuety-pool/queuety-pool/internal/operator"
	"github.com/queuety-pool/queuety-pool/internal/settings"
	"github.com/queuety-pool/queuety-pool/internal/source"
	"github.com/queuety-pool/queuety-pool/internal/source/report"
	"github.com/queuety-pool/queuety-pool/internal/timetext"
)

func purgeCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "purge", Short: "Delete old completed jobs, and machines long silent", Args: exactly(0)}
	olderThan := cmd.Flags().String("older-than", "", "the age in `DAYS`, or a time such as 12h (default: QUEUETY_RETENTION_DAYS, 7)")
	withLogs := cmd.Flags().Bool("logs", false, "also old log rows, but not those of a job that is unfinished or buried")
	withBuried := cmd.Flags().Bool("buried", false, "also old buried jobs")
	takeOneValue(cmd.Flags(), "older-than", "logs", "buried")
	return onEachSite(cmd, sitesWithWantedSources, func(ctx context.Context, s *session) (err error) {
		if s.typedQueues() != nil {
			return settings.Errorf("purge works on every queue, so it takes no --queue")
		}
		age := time.Duration(s.Settings.RetentionDays) * settings.Day
		if cmd.Flags().Changed("older-than") {
			age, err = timetext.Parse(*olderThan, settings.Day)
			if err != nil {
				return settings.Errorf("--older-than is %.80q: %w", *olderThan, err)
			}
		}
		wanted := report.Purge{Completed: &age}
		if *withLogs {
			wanted.Logs = &age
		}
		if *withBuried {
			wanted.Buried = &age
		}
		return purge(ctx, s, wanted)
	})
}

func purge(ctx context.Context, s *session, wanted report.Purge) error {
	on, err := operator.As[source.JobPurger](s.Scope(), "be purged")
	if err != nil {
		return err
	}
	total, err := on.CountOld(ctx, wanted)
	if err != nil {
		return err
	}
	bar, seen := newBar("purging", total), int64(0)
	wanted.AfterEach = func(more int) error {
		seen += int64(more)
		_ = bar.Set64(min(seen, total))
		return nil
	}
	purged, err := on.Purge(ctx, wanted)
	_ = bar.Finish()
	if err != nil {
		return err
	}
	machines, err := s.Scope().PurgeMachines(ctx, *wanted.Completed)
	if err != nil {
		return err
	}
	gone := fmt.Sprintf("%d completed jobs", purged.Completed)
	if wanted.Buried != nil {
		gone += fmt.Sprintf(", %d buried jobs", purged.Buried)
	}
	if wanted.Logs != nil {
		gone += fmt.Sprintf(", %d log rows", purged.Logs)
	}
	return s.say("Purged %s and %d silent machines; kept %d that unfinished work depends on or has locked, or that is the last of a schedule.", gone, machines, purged.Kept)
}
