package main

import (
	"context"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/queuety-pool/queuety-pool/internal/command/sitecode"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/operator"
	"github.com/queuety-pool/queuety-pool/internal/settings"
	"github.com/queuety-pool/queuety-pool/internal/source/report"
)

// This file has the commands that change jobs, by id or by a filter.

func changeCommands() []*cobra.Command {
	retryAll := withFilter(withSourceFlag(&cobra.Command{Use: "retry-buried", Short: "Queue the buried jobs again", Args: exactly(0)}))
	retryAll.Flags().Bool("dry-run", false, "say how many that would be, and change nothing")
	takeOneValue(retryAll.Flags(), "dry-run")
	return []*cobra.Command{
		onJobs(report.Retry, "Queue jobs again"),
		onJobs(report.Run, "Make pending jobs due now"),
		onJobs(report.Cancel, "End jobs, running or not, and bury them as cancelled"),
		onJobs(report.Bury, "Give jobs up, without ending any that is running"),
		onJobs(report.Delete, "Delete jobs"),
		onEachSite(retryAll, sitesWithWantedSources, retryBuried),
	}
}

// flagOnly marks a command that does not read QUEUETY_SOURCES. In a pool's container, that variable must not have a retry rerun a shop's payments.
const flagOnly = "sources by flag only"

func withSourceFlag(cmd *cobra.Command) *cobra.Command {
	cmd.Annotations = map[string]string{flagOnly: "yes"}
	return withSources(cmd)
}

func jobID(text string) (uint64, error) {
	id, err := strconv.ParseUint(strings.TrimPrefix(strings.TrimSpace(text), "#"), 10, 64)
	if err != nil {
		return 0, settings.Errorf("the job's id is %.80q: want a whole number", text)
	}
	return id, nil
}

// jobIDs also takes them with commas or line ends between, as they come from a spreadsheet or a quoted substitution.
func jobIDs(args []string) (ids []uint64, err error) {
	for text := range strings.FieldsFuncSeq(strings.Join(args, " "), func(r rune) bool { return r == ',' || unicode.IsSpace(r) }) {
		id, err := jobID(text)
		if err != nil {
			return nil, err
		}
		ids = append(ids, id)
	}
	return ids, nil
}

func someIDs(cmd *cobra.Command, args []string) error {
	ids, err := jobIDs(args)
	if err == nil && len(ids) == 0 {
		return settings.Errorf("usage: %s", cmd.UseLine())
	}
	return err
}

func onJobs(verb report.Verb, short string) *cobra.Command {
	cmd := withSourceFlag(&cobra.Command{Use: string(verb) + " ID...", Short: short, Args: someIDs})
	return onOneSite(cmd, func(ctx context.Context, s *session) error {
		ids, _ := jobIDs(s.args)
		source, err := s.soleSource(verb)
		if err != nil {
			return err
		}
		ids, elsewhere, err := s.inTypedQueues(ctx, source, ids)
		if err != nil {
			return err
		}
		changed, err := s.apply(ctx, s.Scope(), report.Change{Verb: verb, Source: source, IDs: ids})
		for _, id := range changed.Done {
			_ = s.say("Job %d %s.", id, verb.Done())
		}
		for _, remark := range changed.Remarks {
			_ = s.say("%s", remark)
		}
		if err != nil {
			changed.Refused = append(changed.Refused, err)
		}
		return complainOfEach(append(elsewhere, changed.Refused...))
	})
}

// inTypedQueues keeps a command that was given --queue from changing a job of another queue.
func (s *session) inTypedQueues(ctx context.Context, source jobs.Source, ids []uint64) (inside []uint64, refusals []error, err error) {
	if s.typedQueues() == nil {
		return ids, nil, nil
	}
	if !operator.Sources.Of(source).HasQueues {
		return nil, nil, settings.Errorf("only %s has queues, so --source=%s takes no --queue", operator.Sources.WithQueues().Titles(), source.Name())
	}
	found, err := s.Scope().States(ctx, source, ids, s.typedQueues())
	for _, id := range ids {
		if _, isInside := found[id]; !isInside {
			refusals = append(refusals, fmt.Errorf("job %d is in no queue that --queue names", id))
		}
	}
	return found.IDs(), refusals, err
}

// soleSource refuses to guess, since each source has ids of its own.
func (s *session) soleSource(verb report.Verb) (jobs.Source, error) {
	switch wanted := s.Settings.Sources.Sources; {
	case len(wanted) > 1:
		return "", settings.Errorf("%s works on one source, since each has ids of its own; give one of --source=%s", verb, strings.Join(wanted.Names(), ", "))
	case !s.Sources.Has(wanted[0]):
		return "", fmt.Errorf("the site has no source %s", wanted[0].Name())
	default:
		return wanted[0], nil
	}
}

// complainOfEach prints all but the last, which it returns for main to print.
func complainOfEach(refusals []error) error {
	if len(refusals) == 0 {
		return nil
	}
	for _, refusal := range refusals[:len(refusals)-1] {
		complain(refusal)
	}
	return refusals[len(refusals)-1]
}

// apply makes a change on the session's site, or on one of its network's, as the user whom jobs run as.
func (s *session) apply(ctx context.Context, on operator.Scope, change report.Change) (report.Changed, error) {
	code := &sitecode.Code{Source: change.Source, Site: s.found, Inputs: s.inputs, Log: s.log}
	defer code.Close()
	if s.Site != nil && s.found != nil {
		own := *s.Site
		if on.IsNetwork() {
			own = s.Site.InNetwork(on.Sites[0].Site.Site)
		}
		own.User, own.FileUser, code.Site = s.found.User, s.found.FileUser, &own
	}
	change.Code = report.SiteCode{Site: code.Site, Log: s.log, Tell: code.Tell}
	return on.Apply(ctx, change)
}

// mostRefusalsShown keeps a thousand steps of failed workflows from burying the count.
const mostRefusalsShown = 10

func retryBuried(ctx context.Context, s *session) error {
	filter, err := s.filter()
	if err != nil {
		return err
	}
	if err := s.checkRetryByFilter(); err != nil {
		return err
	}
	on := s.Scope()
	selections, err := on.Select(ctx, report.Retry, filter, math.MaxInt)
	if err != nil {
		return err
	}
	var queued int
	var refused []error
	isDryRun := s.inputs.Flags["dry-run"] == "true"
	for _, picked := range selections {
		change := report.Change{Verb: report.Retry, Source: picked.Source, IDs: picked.Jobs.IDs(), Seen: picked.Jobs, IsByFilter: true, IsDryRun: isDryRun}
		changed, err := s.apply(ctx, on, change)
		queued, refused = queued+len(changed.Done), append(refused, changed.Refused...)
		if err != nil {
			return fmt.Errorf("stopped after %d jobs: %w", queued, err)
		}
	}
	for _, refusal := range refused[:min(len(refused), mostRefusalsShown)] {
		complain(refusal)
	}
	done, left := "Queued", ""
	if isDryRun {
		done = "Would queue"
	}
	if len(refused) > 0 {
		left = fmt.Sprintf(" %d cannot be.", len(refused))
	}
	return s.say("%s %d buried jobs again.%s", done, queued, left)
}

// checkRetryByFilter refuses a retry that would reach more jobs than were meant, or could reach none.
func (s *session) checkRetryByFilter() error {
	wanted := wantedSources(s.Settings)
	if s.typedQueues() != nil && len(wanted.WithoutQueues()) > 0 {
		return settings.Errorf("%s narrows %s's jobs alone, so every failed %s would be retried; pick those with --handler or --error",
			s.Settings.Cite(settings.Queue), operator.Sources.WithQueues().Titles(), operator.Sources.WithoutQueues().Nouns("or"))
	}
	if len(wanted) > 1 {
		return nil
	}
	if !s.Sources.Has(wanted[0].Source) {
		return nil
	}
	_, err := s.Scope().Changer()
	return err
}
