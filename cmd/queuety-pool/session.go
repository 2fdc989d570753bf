package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/spf13/cobra"

	"github.com/queuety-pool/queuety-pool/internal/operator"
	"github.com/queuety-pool/queuety-pool/internal/schema"
	"github.com/queuety-pool/queuety-pool/internal/settings"
	"github.com/queuety-pool/queuety-pool/internal/sites"
	"github.com/queuety-pool/queuety-pool/internal/sites/discovery"
	"github.com/queuety-pool/queuety-pool/internal/source/report"
)

// session is a command that has found its queue.
type session struct {
	*discovery.Target
	inputs  settings.Inputs
	log     *slog.Logger
	command string
	args    []string
	format  string
	// found is the site with its user, even where the command has not loaded it. It is nil if there is none.
	found *sites.Site
	// label begins what it says, where it is one of several sites'.
	label string
}

// action is what a command does with its session.
type action func(context.Context, *session) error

func (s *session) say(format string, args ...any) error {
	return say("%s%s", s.label, fmt.Sprintf(format, args...))
}

// wantedSources is those of --sources.
func wantedSources(given *settings.Settings) report.Descriptions {
	return operator.Sources.Among(given.Sources.Sources)
}

// possibleSources leaves out of those the ones that need WordPress, where there is none.
func possibleSources(t *discovery.Target) report.Descriptions {
	hasWordPress := t.Site != nil && t.Site.Path != ""
	return wantedSources(t.Settings).Where(func(d report.Description) bool { return hasWordPress || !d.NeedsWordPress })
}

// queues is those that were asked for; none means all.
func (s *session) queues() []string {
	if !s.Settings.Given(settings.Queue) {
		return nil
	}
	return s.Settings.Queues
}

// typedQueues is those of --queue. The variable may well be the pool's, and not meant for a command.
func (s *session) typedQueues() []string {
	if s.Settings.Values[settings.Queue].Origin != settings.Flag {
		return nil
	}
	return s.Settings.Queues
}

// connectTime is how long a command other than the pool waits for the database's first answer.
const connectTime = 10 * time.Second

// onQueue makes a command that works on a checked database.
func onQueue(run action) func(*cobra.Command, []string) error { return onTarget(prepared(run)) }

func prepared(run action) action {
	return func(ctx context.Context, s *session) error {
		check, cancel := context.WithTimeout(ctx, connectTime)
		defer cancel()
		err := s.Prepare(check)
		// A script's job must not be lost to an upgrade that is under way.
		canGoOn := s.command == dispatchName && errors.Is(err, schema.ErrOutdated)
		if err != nil && !canGoOn {
			return err
		}
		for _, d := range wantedSources(s.Settings) {
			if d.IfAbsent != "" && s.Settings.Sources.Requires(d.Source) && !s.Sources.Has(d.Source) {
				s.log.Warn(d.IfAbsent)
			}
		}
		if s.Network != nil {
			if err := s.checkSiteNames(); err != nil {
				return err
			}
		}
		return run(ctx, s)
	}
}

func onTarget(run action) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		if err := letURLNameOneSite(cmd); err != nil {
			return err
		}
		isConsole := cmd.Name() == "console" // it logs each change, and is for all that the site has
		in, err := begin(cmd, !isConsole)
		if err != nil {
			return err
		}
		defer in.flushLog()
		warnOfOverrides(cmd, in.log)
		if isForAll := isConsole || namesHandlerAlone(cmd) || cmd.CommandPath() == listSchedulesPath; isForAll && !in.settings.Given(settings.Sources) && !databaseIsGiven(in.settings) {
			in.inputs.Flags["sources"] = "all"
		}
		format, err := formatOf(cmd)
		if err != nil {
			return err
		}
		site, err := in.enterSite(cmd)
		if err != nil {
			return err
		}
		target, err := discovery.Discover(cmd.Context(), in.inputs, site, in.log)
		if err != nil {
			return err
		}
		s := &session{Target: target, inputs: in.inputs, log: in.log, command: cmd.Name(), args: args, format: format, found: in.site}
		defer s.Close()
		return run(cmd.Context(), s)
	}
}

func databaseIsGiven(given *settings.Settings) bool {
	return given.Given(settings.DBPrefix) && given.DSN+given.DSNFile != ""
}
