package main

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/queuety-pool/queuety-pool/internal/operator"
	"github.com/queuety-pool/queuety-pool/internal/settings"
)

func jobCommands() []*cobra.Command {
	return []*cobra.Command{
		withNetwork(&cobra.Command{Use: "migrate", Short: "Create the tables that are missing", Args: exactly(0), RunE: onTarget(migrate)}),
		onJob("retry", "Queue a job again", "queued again", (*operator.Operator).Retry),
		onJob("bury", "Give a job up", "buried", (*operator.Operator).Bury),
		onJob("delete", "Delete a job", "deleted", (*operator.Operator).Delete),
		onEachSite(&cobra.Command{Use: "retry-buried", Short: "Queue the buried jobs again", Args: exactly(0)}, sitesWithQueuety, retryBuried),
		pauseCommand("pause", "Stop workers from taking a queue's jobs", true),
		pauseCommand("resume", "Let workers take a queue's jobs again", false),
		purgeCommand(),
	}
}

func migrate(ctx context.Context, s *session) error {
	if s.Network != nil {
		return migrateNetwork(ctx, s)
	}
	if err := s.Store.Migrate(ctx); err != nil {
		return err
	}
	return s.say("The tables are ready; jobs go in %s.", s.Database.Tables.Jobs)
}

func jobID(text string) (uint64, error) {
	id, err := strconv.ParseUint(strings.TrimPrefix(strings.TrimSpace(text), "#"), 10, 64)
	if err != nil {
		return 0, settings.Errorf("the job's id is %.80q: want a whole number", text)
	}
	return id, nil
}

func onJob(name, short, done string, change func(*operator.Operator, context.Context, uint64) error) *cobra.Command {
	return onOneSite(&cobra.Command{Use: name + " ID", Short: short, Args: exactly(1)}, func(ctx context.Context, s *session) error {
		id, err := jobID(s.args[0])
		if err == nil {
			err = change(s.Operator(), ctx, id)
		}
		if err != nil {
			return err
		}
		return s.say("Job %d %s.", id, done)
	})
}

func retryBuried(ctx context.Context, s *session) error {
	count, err := s.Operator().RetryBuried(ctx, s.queues())
	if err != nil {
		return err
	}
	return s.say("Queued %d buried jobs again.", count)
}

func pauseCommand(name, short string, paused bool) *cobra.Command {
	return onEachSite(&cobra.Command{Use: name + " QUEUE", Short: short, Args: exactly(1)}, sitesWithQueuety, func(ctx context.Context, s *session) error {
		queue := strings.TrimSpace(s.args[0])
		if err := s.Operator().SetPaused(ctx, queue, paused); err != nil {
			return err
		}
		return s.say("Queue %s %sd.", queue, name)
	})
}

func purgeCommand() *cobra.Command {
	const day = 24 * time.Hour
	var olderThan string
	cmd := &cobra.Command{Use: "purge", Short: "Delete old completed jobs, and machines long silent", Args: exactly(0)}
	cmd.Flags().StringVar(&olderThan, "older-than", "", "the age in `DAYS`, or a time such as 12h (default: QUEUETY_RETENTION_DAYS, 7)")
	return onEachSite(cmd, sitesWithQueuety, func(ctx context.Context, s *session) (err error) {
		if s.Settings.Values[settings.Queue].Origin == settings.Flag {
			return settings.Errorf("purge works on every queue, so it takes no --queue")
		}
		age := time.Duration(s.Settings.RetentionDays) * day
		if cmd.Flags().Changed("older-than") {
			age, err = settings.ParseDuration(olderThan, day)
			if err != nil {
				return settings.Errorf("--older-than is %.80q: %w", olderThan, err)
			}
		}
		return purge(ctx, s, age)
	})
}

func purge(ctx context.Context, s *session, age time.Duration) error {
	bar := newBar("purging", 1)
	purged, err := s.Operator().Purge(ctx, age, func(seen, total int64) {
		bar.ChangeMax64(max(seen, total))
		_ = bar.Set64(seen)
	})
	_ = bar.Finish()
	if err != nil {
		return err
	}
	return s.say("Purged %d completed jobs and %d silent machines; kept %d that unfinished work depends on.", purged.Jobs, purged.Machines, purged.Kept)
}
