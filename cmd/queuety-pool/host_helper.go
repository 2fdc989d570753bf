package main

import (
	"cmp"
	"context"
	"encoding/json"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/queuety-pool/queuety-pool/internal/command/doctor"
	"github.com/queuety-pool/queuety-pool/internal/command/logging"
	"github.com/queuety-pool/queuety-pool/internal/command/version"
	"github.com/queuety-pool/queuety-pool/internal/hosting/helper"
	"github.com/queuety-pool/queuety-pool/internal/hosting/link"
	"github.com/queuety-pool/queuety-pool/internal/hosting/watcher"
	"github.com/queuety-pool/queuety-pool/internal/linux/crontab"
	"github.com/queuety-pool/queuety-pool/internal/operator"
	"github.com/queuety-pool/queuety-pool/internal/operator/console"
	"github.com/queuety-pool/queuety-pool/internal/parent"
	"github.com/queuety-pool/queuety-pool/internal/settings"
	"github.com/queuety-pool/queuety-pool/internal/sites"
	"github.com/queuety-pool/queuety-pool/internal/sites/discovery"
)

// This file is the other side of package helper: what a process does that a host, its doctor or its console has started.

func helperCommand() *cobra.Command {
	return &cobra.Command{Use: helper.Command[1], Hidden: true, DisableFlagParsing: true, RunE: func(cmd *cobra.Command, _ []string) error {
		host, start, err := link.Open()
		if err != nil {
			return settings.Errorf("%w", err)
		}
		if err := help(cmd.Context(), host, start); err != nil {
			return host.Send(link.Up{Failure: helper.FailureOf(err)})
		}
		return nil
	}}
}

func help(ctx context.Context, host *link.Host, start *link.Start) error {
	var service doctor.Service
	if start.Task == link.Examine {
		service = doctor.Service{IsHost: true, Crontab: crontab.Read()}
	}
	leave, err := helper.Enter(start)
	if err != nil {
		return err
	}
	defer leave()
	if start.Task == link.Watch {
		watcher.Run(host, start.Flags["path"] != "")
		return nil
	}

	in := &invocation{inputs: settings.Inputs{Sources: operator.Sources, Flags: start.Flags, Getenv: os.Getenv, MeansWholeNetwork: true}}
	if in.settings, err = settings.Load(in.inputs); err != nil {
		return err
	}
	in.log, in.flushLog = logging.New(os.Stderr, logging.Options{Format: "json", Level: in.settings.LogLevel})
	defer in.flushLog()
	if start.Task == link.Serve {
		return parent.Run(parent.Options{Inputs: in.inputs, Settings: in.settings, Version: version.String(), Log: in.log, Host: host})
	}

	// No other task is sent anything more, so this ends when whoever has asked for it does.
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGTERM)
	defer stop()
	go func() {
		_, _ = host.Next()
		if stop(); start.Task != link.Show {
			time.Sleep(time.Second) // for its PHP to be ended
			os.Exit(1)              // it waits for a file that never answers
		}
	}()
	if start.Task == link.Examine {
		exam := doctor.Examine(ctx, in.inputs, in.settings, service, in.log)
		text, _ := json.Marshal(doctor.SiteExam{Findings: exam.Findings, Steps: append([]doctor.Step{}, exam.Steps()...)})
		return host.Send(link.Up{Exam: text})
	}
	found, err := discovery.FindSite(in.settings)
	if err != nil {
		return err
	}
	if start.Task == link.Read {
		return host.Send(link.Up{Reading: helper.Read(ctx, *found.Site)})
	}
	return in.showSite(ctx, host, found.Site)
}

func (in *invocation) showSite(ctx context.Context, host *link.Host, site *sites.Site) error {
	listener, err := link.Listener()
	if err != nil {
		return err
	}
	target, err := discovery.Discover(ctx, in.inputs, withoutUser(site), in.log)
	if err != nil {
		return err
	}
	defer target.Close()
	return prepared(func(ctx context.Context, s *session) error {
		config := s.consoleConfig()
		config.IsMounted, config.Title = true, site.Path
		return cmp.Or(host.Send(link.Up{Serves: true}), console.New(listener, config).Serve(ctx))
	})(ctx, &session{Target: target, inputs: in.inputs, log: in.log, found: site})
}
