package main

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/queuety-pool/queuety-pool/internal/settings"
	"github.com/queuety-pool/queuety-pool/internal/source/report"
)

// betweenNames cannot be in an argument. A comma can be in a handler's name.
const betweenNames = "\x00"

func withFilter(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().Var(&listFlag{separator: betweenNames}, "handler", "only jobs of the handler or hook of this `NAME`; may be repeated")
	cmd.Flags().String("error", "", "only jobs whose last error has this `TEXT`, in any letter case")
	cmd.Flags().String("since", "", "only jobs that were added, started or ended since this `TIME`: 2h, 7d, or 2025-03-01 14:30 in UTC")
	cmd.Flags().String("payload", "", "only jobs whose payload or arguments have this `TEXT`, in any letter case and however it is escaped")
	takeOneValue(cmd.Flags(), "error", "since", "payload")
	return cmd
}

// filter reads the flags of withFilter, and --queue.
func (s *session) filter() (f report.Filter, err error) {
	f.Queues = s.queues()
	given := map[string][]string{}
	for _, flag := range []string{"handler", "error", "payload"} {
		text, isGiven := s.inputs.Flags[flag]
		if !isGiven {
			continue
		}
		for value := range strings.SplitSeq(text, betweenNames) {
			given[flag] = append(given[flag], strings.TrimSpace(value))
		}
		// A script's variable that is unset must not widen retry-buried to every job.
		if slices.Contains(given[flag], "") {
			return f, settings.Errorf("--%s is empty; give it a value, or leave it out", flag)
		}
	}
	f.Handlers, f.Error = given["handler"], strings.TrimSpace(s.inputs.Flags["error"])
	f.Payload = strings.TrimSpace(s.inputs.Flags["payload"])
	if err := report.CheckSearch(f.Payload); err != nil {
		return f, settings.Errorf("--payload: %w", err)
	}
	if text, isGiven := s.inputs.Flags["since"]; isGiven {
		f.Since, err = parseSince(text)
	}
	return f, err
}

func parseMoment(text string) (moment report.Moment, err error) {
	moment.At, moment.Ago, err = settings.ParseMoment(text)
	return moment, err
}

func parseSince(text string) (since report.Moment, err error) {
	since, err = parseMoment(text)
	if err != nil {
		return since, settings.Errorf("--since is %.80q: %w", text, err)
	}
	return since, nil
}
