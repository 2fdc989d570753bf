package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/queuety-pool/queuety-pool/internal/command/jobspec"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/operator"
	"github.com/queuety-pool/queuety-pool/internal/settings"
	"github.com/queuety-pool/queuety-pool/store"
)

const dispatchName = "dispatch"

func dispatchCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: dispatchName + " [HANDLER]", Short: "Add a job, or many from JSON Lines on standard input, and print the ids",
		Example: `  queuety-pool dispatch send_mail --payload='{"to":"a@example.com"}' --priority=high` + "\n" +
			`  echo '{"handler":"send_mail","payload":{"to":"a@example.com"},"delay":60}' | queuety-pool dispatch`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 && !isTerminal(os.Stdin) {
				return nil
			}
			return exactly(1)(cmd, args)
		},
	}
	addJobFlags(cmd)
	return onOneSite(cmd, func(ctx context.Context, s *session) error {
		job, err := s.jobOfFlags()
		if err != nil {
			return err
		}
		ids, err := dispatch(ctx, s, job)
		if err != nil {
			return err
		}
		var listing strings.Builder
		for _, id := range ids {
			fmt.Fprintln(&listing, id)
		}
		_, err = fmt.Print(listing.String())
		return err
	})
}

// addJobFlags adds those that describe a job, but for the fields named.
func addJobFlags(cmd *cobra.Command, without ...string) {
	for _, field := range jobspec.Fields {
		switch {
		case slices.Contains(without, field.Name):
		case field.Name == "backoff":
			cmd.Flags().Var(commaList(""), field.Flag(), field.Help)
		default:
			cmd.Flags().String(field.Flag(), "", field.Help)
			takeOneValue(cmd.Flags(), field.Flag())
		}
	}
}

// jobOfFlags has no handler yet.
func (s *session) jobOfFlags() (store.Job, error) {
	job := store.Job{Queue: s.Settings.Queues[0]}
	if len(s.typedQueues()) > 1 {
		return job, settings.Errorf("a job goes to one queue, and --queue names %d", len(s.Settings.Queues))
	}
	for _, field := range jobspec.Fields {
		if text, isGiven := s.inputs.Flags[field.Flag()]; isGiven {
			if err := field.Set(&job, text); err != nil {
				return job, settings.Errorf("--%s is %.80q: %w", field.Flag(), text, err)
			}
		}
	}
	return job, nil
}

func dispatch(ctx context.Context, s *session, job store.Job) ([]uint64, error) {
	dispatcher, err := operator.As[operator.Dispatcher](s.Scope(), "be dispatched")
	if err != nil {
		return nil, err
	}
	if len(s.args) == 1 && s.args[0] != "-" {
		job.Handler = s.args[0]
		if job.Payload == nil && inputIsWaiting() {
			s.log.Warn("standard input is not read, since a handler is named; give --payload, or name the handler in each line instead")
		}
		ids, err := dispatcher.Dispatch(ctx, func(yield func(store.Job, error) bool) { yield(job, nil) })
		return ids, asUsage(err)
	}
	lines := jobspec.NewLines(os.Stdin, job)
	ids, err := dispatcher.Dispatch(ctx, lines.All)
	if err != nil && lines.Number > 0 {
		return nil, asUsage(fmt.Errorf("nothing was dispatched: line %d: %w", lines.Number, err))
	}
	return ids, err
}

// asUsage has a job that is wrong exit with status 2, unlike a database that fails.
func asUsage(err error) error {
	if _, wrong := errors.AsType[jobs.InvalidJob](err); wrong {
		return settings.Errorf("%w", err)
	}
	return err
}
