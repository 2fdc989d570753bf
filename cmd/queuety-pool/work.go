package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/queuety-pool/queuety-pool/internal/command/version"
	"github.com/queuety-pool/queuety-pool/internal/operator/control"
	"github.com/queuety-pool/queuety-pool/internal/parent"
	"github.com/queuety-pool/queuety-pool/internal/settings"
)

func poolCommands() []*cobra.Command {
	workCmd := &cobra.Command{Use: "work", Short: "Run the pool (the default)", Args: exactly(0), RunE: work}
	flushCmd := &cobra.Command{
		Use: "flush", Short: "Run jobs until nothing can start, then exit", Args: exactly(0),
		RunE: func(cmd *cobra.Command, _ []string) error { return runPool(cmd, &flush{}) },
	}
	drainCmd := &cobra.Command{Use: "drain", Short: "Have a pool stop claiming, and wait until it runs no job", Args: exactly(0), RunE: drain}
	recoverCmd := onEachSite(&cobra.Command{Use: "recover", Short: "Settle the jobs whose workers are gone, now", Args: exactly(0)}, sitesWithClaims, recoverJobs)
	addSettings(workCmd.Flags(), settings.PoolFlag)
	addSettings(flushCmd.Flags(), settings.PoolFlag)
	addSettings(drainCmd.Flags(), settings.PoolFlag, settings.Control)
	addSettings(recoverCmd.Flags(), settings.PoolFlag, settings.Handlers, settings.Sources)
	return []*cobra.Command{workCmd, flushCmd, drainCmd, recoverCmd}
}

func work(cmd *cobra.Command, _ []string) error { return runPool(cmd, nil) }

func runPool(cmd *cobra.Command, progress parent.Progress) error {
	in, err := begin(cmd, progress != nil)
	if err != nil {
		return err
	}
	defer in.flushLog()
	return parent.Run(parent.Options{Inputs: in.inputs, Settings: in.settings, Version: version.String(), Log: in.log, Flush: progress})
}

func drain(cmd *cobra.Command, _ []string) error {
	in, err := begin(cmd, true)
	if err != nil {
		return err
	}
	if in.settings.Control == "" {
		return settings.Errorf("drain needs --control or QUEUETY_CONTROL, the same as the pool's")
	}
	if err := control.Drain(in.settings.Control); err != nil {
		return err
	}
	return say("Drained.")
}

func recoverJobs(ctx context.Context, s *session) error {
	recovered, err := parent.Recover(ctx, s.Target, s.queues(), parent.Options{Version: version.String(), Log: s.log})
	if err != nil {
		return err
	}
	return s.say("Recovered %d stale jobs.", recovered)
}
