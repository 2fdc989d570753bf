package main

import (
	"context"
	"os"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/operator/control"
	"github.com/queuety-pool/queuety-pool/internal/parent"
	"github.com/queuety-pool/queuety-pool/internal/settings"
	"github.com/queuety-pool/queuety-pool/internal/sites/discovery"
	"github.com/queuety-pool/queuety-pool/store"
)

func poolCommands() []*cobra.Command {
	workCmd := &cobra.Command{Use: "work", Short: "Run the pool (the default)", Args: exactly(0), RunE: work}
	flushCmd := &cobra.Command{
		Use: "flush", Short: "Run jobs until nothing can start, then exit", Args: exactly(0),
		RunE: func(cmd *cobra.Command, _ []string) error { return runPool(cmd, &flush{}) },
	}
	drainCmd := &cobra.Command{Use: "drain", Short: "Have a pool stop claiming, and wait until it runs no job", Args: exactly(0), RunE: drain}
	recoverCmd := &cobra.Command{
		Use: "recover", Short: "Settle the jobs whose workers are gone, now", Args: exactly(0),
		RunE: onQueue(func(ctx context.Context, s *session) error {
			recovered, err := parent.Recover(ctx, s.Target, s.queues(), s.log)
			if err != nil {
				return err
			}
			return say("Recovered %d stale jobs.", recovered)
		}),
	}
	addSettings(workCmd.Flags(), settings.PoolFlag)
	addSettings(flushCmd.Flags(), settings.PoolFlag)
	addSettings(drainCmd.Flags(), settings.PoolFlag, "CONTROL")
	addSettings(recoverCmd.Flags(), settings.PoolFlag, "HANDLERS")
	return []*cobra.Command{workCmd, flushCmd, drainCmd, recoverCmd}
}

func work(cmd *cobra.Command, _ []string) error { return runPool(cmd, nil) }

func runPool(cmd *cobra.Command, progress parent.Progress) error {
	in, err := begin(cmd, progress != nil)
	if err != nil {
		return err
	}
	defer in.flushLog()
	return parent.Run(parent.Options{Inputs: in.inputs, Settings: in.settings, Log: in.log, Flush: progress})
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

// flush counts what a flush does, and draws it beside the supervisor's loop, which must not wait for a terminal.
type flush struct {
	completed, retried, buried atomic.Int64
	stop, stopped              chan struct{}
}

func (f *flush) total() int64 { return f.completed.Load() + f.retried.Load() + f.buried.Load() }

func (f *flush) Begin(target *discovery.Target) {
	f.stop, f.stopped = make(chan struct{}), make(chan struct{})
	if !isTerminal(os.Stderr) {
		close(f.stopped)
		return
	}
	waiting, _ := backlogOf(target)
	go func() {
		defer close(f.stopped)
		bar := newBar("flushing", waiting.Claimable)
		defer func() { _ = bar.Finish() }()
		for {
			select {
			case <-f.stop:
				return
			case <-time.After(50 * time.Millisecond):
			}
			done := f.total()
			bar.ChangeMax64(max(waiting.Claimable, done+1)) // jobs may add jobs
			_ = bar.Set64(done)
		}
	}()
}

func (f *flush) Finished(job jobs.Finished) {
	switch {
	case job.Refused:
	case job.Outcome == jobs.Completed:
		f.completed.Add(1)
	case job.Outcome == jobs.Retried:
		f.retried.Add(1)
	case job.Outcome == jobs.Buried:
		f.buried.Add(1)
	}
}

func (f *flush) End(target *discovery.Target) {
	close(f.stop)
	<-f.stopped
	_ = say("Flushed %d jobs: %d completed, %d to be retried, %d buried.", f.total(), f.completed.Load(), f.retried.Load(), f.buried.Load())
	left, err := backlogOf(target)
	if err != nil {
		_ = say("What is left could not be counted: %v", err)
		return
	}
	_ = say("Left %d pending: %d delayed, %d paused or blocked, %d over budget, %d claimable.",
		left.Pending, left.Delayed, left.Pending-left.Delayed-left.OverBudget-left.Claimable, left.OverBudget, left.Claimable)
}

func backlogOf(target *discovery.Target) (sum store.QueueStatus, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), connectTime)
	defer cancel()
	queues, err := target.Store.Backlog(ctx, target.Settings.Queues, target.Settings.Budgets)
	for _, q := range queues {
		sum.Pending, sum.Claimable = sum.Pending+q.Pending, sum.Claimable+q.Claimable
		sum.Delayed, sum.OverBudget = sum.Delayed+q.Delayed, sum.OverBudget+q.OverBudget
	}
	return sum, err
}
