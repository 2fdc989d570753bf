package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/operator"
	"github.com/queuety-pool/queuety-pool/internal/pauses"
	"github.com/queuety-pool/queuety-pool/internal/settings"
	"github.com/queuety-pool/queuety-pool/internal/source"
)

// This file has pause and resume.

func pauseCommand(name, short string, paused bool) *cobra.Command {
	cmd := withSourceFlag(&cobra.Command{Use: name + " [QUEUE]", Short: short, Args: checkPauseArguments})
	cmd.Flags().Var(&listFlag{separator: betweenNames}, "handler", "the handler or hook of this `NAME`, or group:SLUG; * matches any text; may be repeated")
	sources := cmd.Flags().Lookup("sources")
	sources.DefValue, sources.Usage = "", "the whole of this `SOURCE`, or with --handler only there (default: all that the site has)"
	return onEachSite(cmd, sitesWithWantedSources, func(ctx context.Context, s *session) error {
		if len(s.args) > 0 {
			return pauseQueue(ctx, s, name, paused)
		}
		return pauseHandlers(ctx, s, name, paused)
	})
}

func checkPauseArguments(cmd *cobra.Command, args []string) error {
	hasHandler, hasSource := cmd.Flags().Changed("handler"), cmd.Flags().Changed("sources")
	switch {
	case len(args) == 0 && !hasHandler && !hasSource, len(args) > 1:
		return settings.Errorf("usage: queuety-pool %s QUEUE, or with --source=SOURCE, --handler=NAME or both in its place", cmd.Name())
	case len(args) == 0 && cmd.Flags().Changed("queue"):
		return settings.Errorf("%s takes a source or a handler in all queues, so it takes no --queue with those", cmd.Name())
	case len(args) == 0:
		return nil
	case hasHandler:
		return settings.Errorf("%s takes a queue or --handler, and not both", cmd.Name())
	}
	return exactly(1)(cmd, args)
}

// namesHandlerAlone says that the command is for a handler in whichever source has it.
func namesHandlerAlone(cmd *cobra.Command) bool {
	return (cmd.Name() == "pause" || cmd.Name() == "resume") && cmd.Flags().Changed("handler")
}

func pauseQueue(ctx context.Context, s *session, verb string, paused bool) error {
	queue := strings.TrimSpace(s.args[0])
	isOtherQueue := func(named string) bool { return jobs.Fold(named) != jobs.Fold(queue) }
	if slices.ContainsFunc(s.typedQueues(), isOtherQueue) {
		return settings.Errorf("%s works on the one queue that is its argument, and --queue names another", verb)
	}
	if len(wantedSources(s.Settings).WithoutQueues()) > 0 {
		return settings.Errorf("only %s has queues; to %s a hook, give --handler=NAME", operator.Sources.WithQueues().Titles(), verb)
	}
	queues, err := operator.As[source.QueueReports](s.Scope(), "be paused")
	if err != nil {
		return err
	}
	if err := queues.SetPaused(ctx, queue, paused); err != nil {
		return err
	}
	if other, isSource := operator.Sources.Named(jobs.Fold(queue)); isSource && !other.HasQueues {
		s.log.Warn(fmt.Sprintf("that is a queue of %s's; to %s %s's jobs, give --source=%s", operator.Sources.WithQueues().Titles(), verb, other.Title, other.Source.Name()))
	}
	// It may be meant for jobs that are yet to come, and so is no error.
	if hasJobs, err := queues.HasQueue(ctx, queue); paused && !hasJobs && err == nil {
		s.log.Warn(operator.Sources.WithQueues().Titles()+" has no job in that queue; check its name, or give --source or --handler", "queue", queue)
	}
	return s.say("Queue %s %sd.", queue, verb)
}

func pauseHandlers(ctx context.Context, s *session, verb string, paused bool) error {
	asked, err := s.pausesAskedFor()
	if err != nil {
		return err
	}
	on := s.Scope()
	placed, err := on.PausedHandlers(ctx)
	if err != nil {
		return err
	}
	var before []operator.Pause
	for _, one := range placed {
		before = append(before, one.Pause)
	}
	if !paused && slices.ContainsFunc(asked, func(pause operator.Pause) bool { return slices.Contains(before, pause) }) {
		asked = slices.DeleteFunc(asked, func(pause operator.Pause) bool { return !slices.Contains(before, pause) })
	}
	for _, pause := range asked {
		if err := on.SetPaused(ctx, pause, paused); err != nil {
			return err
		}
		if paused || slices.Contains(before, pause) {
			_ = s.say("%s%sd %s.", strings.ToUpper(verb[:1]), verb[1:], pause)
		} else {
			_ = s.say("Nothing to resume: %s had no such pause.", pause)
		}
	}
	if paused {
		return s.warnOfFutilePauses(ctx, asked)
	}
	for _, pause := range before {
		if !slices.Contains(asked, pause) {
			_ = s.say("Still paused: %s.", pause)
		}
	}
	return nil
}

func (s *session) pausesAskedFor() (asked []operator.Pause, err error) {
	names := []string{pauses.All}
	if text, isGiven := s.inputs.Flags["handler"]; isGiven {
		names = strings.Split(text, betweenNames)
	}
	for _, typed := range names {
		name, count := jobs.RuleName(typed), len(asked)
		if err := pauses.CheckName(name); err != nil {
			return nil, settings.Errorf("--handler is %.80q: %w", typed, err)
		}
		for _, one := range s.Sources {
			if pause := (operator.Pause{Source: one, Name: name}); pause.Fits() {
				asked = append(asked, pause)
			}
		}
		if len(asked) == count {
			return nil, fmt.Errorf("the site has no source, among those asked for, in which %.80s can be paused", name)
		}
	}
	return asked, nil
}

// warnOfFutilePauses says when a name matches no job, which may be yet to come, and when no pool is there to keep a pause.
func (s *session) warnOfFutilePauses(ctx context.Context, made []operator.Pause) error {
	on, hasJobs := s.Scope(), map[string]bool{}
	pools, err := on.LatestPools(ctx)
	if err != nil {
		return err
	}
	for _, pause := range made {
		found, err := on.Only(pause.Source).HasJobOf(ctx, pause.Name)
		if err != nil {
			return err
		}
		hasJobs[pause.Name] = hasJobs[pause.Name] || found || pause.Name == pauses.All
		keepsIt := func(m operator.Machine) bool {
			return m.Serves() && slices.Contains(m.Bulletin.Sources, pause.Source.Name())
		}
		if of := operator.Sources.Of(pause.Source); of.NeedsWordPress && !slices.ContainsFunc(pools, keepsIt) {
			s.log.Warn(fmt.Sprintf("no pool is running %s's jobs, and the site's own runners know of no pause", of.Title))
		} else if of.NeedsWordPress && on.IsHosted {
			s.log.Warn(fmt.Sprintf("the site's own runners may start %s's jobs until the host has started a pool to keep them out, within about 15 s", of.Title))
		}
	}
	for name, has := range hasJobs {
		if !has {
			s.log.Warn("no job has that handler or hook; check its name", "handler", name)
		}
	}
	return nil
}
