package main

import (
	"cmp"
	"context"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/queuety-pool/queuety-pool/internal/command/render"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/operator"
	"github.com/queuety-pool/queuety-pool/internal/recurrence"
	"github.com/queuety-pool/queuety-pool/internal/settings"
	"github.com/queuety-pool/queuety-pool/internal/source/report"
	"github.com/queuety-pool/queuety-pool/internal/timetext"
	"github.com/queuety-pool/queuety-pool/store"
)

func scheduleCommand() *cobra.Command {
	cmd := commandGroup("schedule", "Add, list, remove, pause or resume periodic jobs", "add|list|remove|pause|resume")
	setPaused := func(paused bool) scheduleChange {
		return func(keeper operator.ScheduleKeeper, ctx context.Context, name string) error {
			return keeper.SetSchedulePaused(ctx, name, paused)
		}
	}
	cmd.AddCommand(
		addScheduleCommand(), listSchedulesCommand(),
		changeScheduleCommand("remove", "Delete a schedule, and leave the jobs that it has added", operator.ScheduleKeeper.RemoveSchedule),
		changeScheduleCommand("pause", "Stop a schedule from adding jobs", setPaused(true)),
		changeScheduleCommand("resume", "Let a paused schedule go on, from its next run", setPaused(false)),
	)
	return cmd
}

func (s *session) scheduleKeeper() (operator.ScheduleKeeper, error) {
	return operator.As[operator.ScheduleKeeper](s.Scope(), "be scheduled")
}

func addScheduleCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "add NAME --handler=HANDLER (--every=TIME | --cron=EXPR)", Short: "Add a periodic job, or replace the one of that name, and print its next runs", Args: exactly(1),
		Example: "  queuety-pool schedule add nightly --handler=report --cron='0 2 * * *' --timezone=Europe/Berlin\n" +
			"  queuety-pool schedule add sync --handler=sync_stock --every=5m --timeout=4m",
	}
	cmd.Flags().String("handler", "", "the `NAME` of its jobs' handler")
	cmd.Flags().String("every", "", "the `TIME` between two runs, such as 30s, 5m or 6h")
	cmd.Flags().String("cron", "", "a crontab's five fields, or a word such as @daily, as one `EXPR`")
	cmd.Flags().String("timezone", "", "the `ZONE` that --cron is read in, such as Europe/Berlin (default UTC)")
	cmd.Flags().String("catch-up", "", "`once|none|all`: what becomes of the runs that were due in an outage, or while its last job ran (default once)")
	takeOneValue(cmd.Flags(), "handler", "every", "cron", "timezone", "catch-up")
	addJobFlags(cmd, "at", "depends_on")
	return onOneSite(cmd, func(ctx context.Context, s *session) error {
		periodic, err := s.periodicOfFlags()
		if err != nil {
			return err
		}
		keeper, err := s.scheduleKeeper()
		if err != nil {
			return err
		}
		set, err := keeper.SetSchedule(ctx, periodic)
		if err != nil {
			return asUsage(err)
		}
		s.warnIfUnserved(ctx, periodic.Job.Queue)
		return s.sayScheduleSet(periodic.Name, set)
	})
}

func (s *session) periodicOfFlags() (periodic store.Periodic, err error) {
	flags := s.inputs.Flags
	periodic = store.Periodic{Name: recurrence.NameOf(s.args[0]), Cron: flags["cron"], Timezone: flags["timezone"], CatchUp: store.CatchUp(flags["catch-up"])}
	every, hasEvery := flags["every"]
	if _, hasCron := flags["cron"]; hasCron == hasEvery || flags["handler"] == "" {
		return periodic, settings.Errorf("a schedule needs --handler, and either --every or --cron")
	}
	if hasEvery {
		periodic.Every, err = timetext.Parse(every, time.Second)
		if err != nil || periodic.Every < time.Second {
			return periodic, settings.Errorf("--every is %.80q: want a second or more, such as 30s, 5m, 6h or 7d", every)
		}
	}
	periodic.Job, err = s.jobOfFlags()
	periodic.Job.Handler = flags["handler"]
	return periodic, err
}

func (s *session) sayScheduleSet(name string, set report.ScheduleSet) error {
	verb, next := "Updated", "Its next runs:"
	if set.IsNew {
		verb = "Added"
	}
	if set.IsPaused {
		next = "It is paused, or its next runs would be:"
	}
	err := s.say("%s the schedule %s: %s. %s", verb, name, set.Recurs, next)
	if set.IsDue {
		set.Ticks, err = set.Ticks[:len(set.Ticks)-1], cmp.Or(err, say("  now, since a run is due"))
	}
	for _, tick := range set.Ticks {
		line := tick.Format("Mon 2006-01-02 15:04:05 MST")
		if tick.Location() != time.UTC {
			line += " (" + report.DateTime(tick) + " UTC)"
		}
		err = cmp.Or(err, say("  %s", line))
	}
	if set.UnfinishedID != 0 {
		err = cmp.Or(err, say("Its job %d has not ended, and keeps the former options. No run starts before it has.", set.UnfinishedID))
	}
	return err
}

// warnIfUnserved says nothing while no pool is running, as before the first deploy.
func (s *session) warnIfUnserved(ctx context.Context, queue string) {
	pools, _ := s.Scope().LatestPools(ctx) // the schedule is stored in any case
	pools = slices.DeleteFunc(pools, func(m operator.Machine) bool { return !m.Serves() })
	hasQueue := func(m operator.Machine) bool {
		return slices.ContainsFunc(m.Bulletin.Queues, func(served string) bool { return jobs.Fold(served) == jobs.Fold(queue) })
	}
	if len(pools) > 0 && !slices.ContainsFunc(pools, hasQueue) {
		s.log.Warn("no running pool serves the schedule's queue", "queue", queue)
	}
}

const listSchedulesPath = "queuety-pool schedule list"

func listSchedulesCommand() *cobra.Command {
	return reporting(&cobra.Command{
		Use: "list", Short: "List every source's recurring work, with its last success and its next run", Args: exactly(0),
		RunE: onQueue(func(ctx context.Context, s *session) error {
			all, err := s.Scope().Recurring(ctx, nil)
			if err != nil {
				return err
			}
			listed := []operator.SeriesRow{}
			for _, series := range all {
				row := series.Row()
				isInQueue := func(queue string) bool { return row.Queue != nil && jobs.Fold(queue) == jobs.Fold(*row.Queue) }
				if s.format == render.Table {
					row.Payload = gist(row.Payload)
				}
				if s.typedQueues() == nil || slices.ContainsFunc(s.typedQueues(), isInQueue) {
					listed = append(listed, row)
				}
			}
			return s.labelled(render.Structs(listed)).Print(os.Stdout, s.format)
		}),
	})
}

type scheduleChange func(keeper operator.ScheduleKeeper, ctx context.Context, name string) error

func changeScheduleCommand(verb, short string, change scheduleChange) *cobra.Command {
	return onOneSite(&cobra.Command{Use: verb + " NAME", Short: short, Args: exactly(1)}, func(ctx context.Context, s *session) error {
		if s.typedQueues() != nil {
			return settings.Errorf("a schedule's name is the same in all queues, so %s takes no --queue", verb)
		}
		keeper, err := s.scheduleKeeper()
		if err != nil {
			return err
		}
		name := recurrence.NameOf(s.args[0])
		if err := change(keeper, ctx, name); err != nil {
			return err
		}
		return s.say("Schedule %s %sd.", name, verb)
	})
}
