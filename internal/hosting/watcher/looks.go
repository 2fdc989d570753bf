package watcher

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/database/dberr"
	"github.com/queuety-pool/queuety-pool/internal/hosting/link"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/operator"
	"github.com/queuety-pool/queuety-pool/internal/parent/lookout"
	"github.com/queuety-pool/queuety-pool/internal/sites/discovery"
	"github.com/queuety-pool/queuety-pool/internal/sites/roster"
	"github.com/queuety-pool/queuety-pool/internal/source"
	"github.com/queuety-pool/queuety-pool/internal/source/report"
)

// This file has the lookout read one site, or one network.

const (
	// listEvery is how often a network's sites are listed, and choresEvery how often periodic work is looked for.
	listEvery, choresEvery = 20 * time.Second, time.Minute
	// A count of the jobs that can start is followed by a rest of restPerCount times its length.
	restPerCount = 100
)

// looks is what one keeps for the next.
type looks struct {
	listed                         []roster.Site
	listedAt, choresAt, recountsAt time.Time
	// notes has those of each site's last sighting, and plugins those of a lone site.
	notes   map[uint64]map[jobs.Source]any
	plugins string
}

func (l *looks) look(ctx context.Context, target *discovery.Reopened, quietAt time.Time, into *link.Answer) error {
	now, isLone := time.Now(), target.Network == nil
	// A lone site's tables come and go with its plugins, which each look shows.
	if l.listedAt.IsZero() || (!isLone && now.Sub(l.listedAt) > listEvery) {
		listed, err := target.Roster.Read(ctx)
		if err != nil {
			return err
		}
		l.listed, l.listedAt = listed, now
	}
	asksChores := !now.Before(l.choresAt)
	questions := l.questions(target, quietAt, asksChores)
	watch := lookout.Lookout{Roster: target.Roster, Queues: target.Settings.Queues, Timeout: lookTimeout}
	sightings, err := watch.Look(ctx, questions)
	if err == nil && isLone {
		err = l.checkLone(sightings)
		into.Plugins = l.plugins
	}
	if err != nil {
		return err
	}

	l.notes = map[uint64]map[jobs.Source]any{}
	var withOlderJobs []roster.Site
	for i, seen := range sightings {
		l.notes[questions[i].Site.ID] = seen.Notes
		if hasOlderJobs := take(seen, target.Sources, quietAt, into); hasOlderJobs {
			withOlderJobs = append(withOlderJobs, questions[i].Site)
		}
	}
	if asksChores {
		l.choresAt, into.NeedsPool = now.Add(choresEvery), into.NeedsPool || target.HidesJobs
	}
	if len(withOlderJobs) > 0 && !into.NeedsPool && !now.Before(l.recountsAt) {
		into.NeedsPool, err = l.anyCanStart(ctx, target, withOlderJobs)
	}
	return err
}

func (l *looks) questions(target *discovery.Reopened, quietAt time.Time, asksChores bool) (all []lookout.Question) {
	since := map[jobs.Source]time.Time{}
	for _, name := range target.Sources {
		if !quietAt.IsZero() {
			since[name] = quietAt
		}
	}
	isLone := target.Network == nil
	for _, site := range roster.Served(l.listed) {
		all = append(all, lookout.Question{Site: site, Since: since, Notes: l.notes[site.ID], AsksChores: asksChores, AsksPlugins: isLone, AsksPauses: isLone})
	}
	return all
}

// checkLone has the tables listed again if they may have changed.
func (l *looks) checkLone(sightings []source.Sighting) error {
	switch {
	case len(sightings) == 0:
		l.listedAt = time.Time{}
		return fmt.Errorf("%w: it has no table of options", dberr.ErrUnusable)
	case sightings[0].Refusal != nil:
		l.listedAt = time.Time{}
		return sightings[0].Refusal
	}
	if plugins := jobs.CleanText(sightings[0].Plugins, link.LongestText); plugins != l.plugins {
		l.listedAt, l.plugins = time.Time{}, plugins
	}
	return nil
}

// take adds a site's sighting to the answer. It leaves out the sources that the site has only the tables of.
func take(seen source.Sighting, served jobs.Sources, quietAt time.Time, into *link.Answer) (hasOlderJobs bool) {
	hasUpkeep := slices.ContainsFunc(slices.Concat(seen.Running, seen.Chores, seen.Damaged), served.Has)
	into.NeedsPool = into.NeedsPool || hasUpkeep || seen.KeepsPause || seen.Refusal != nil
	for _, name := range served {
		times := seen.Times[name]
		due := times.First
		if !due.IsZero() && due.Before(quietAt) {
			due, hasOlderJobs = times.Later, true
		}
		if !due.IsZero() && (into.Due.IsZero() || due.Before(into.Due)) {
			into.Due = time.Unix(min(max(due.Unix(), 1), farthest), int64(due.Nanosecond()))
		}
	}
	return hasOlderJobs
}

// farthest is a second that JSON can spell in any zone.
const farthest = 1 << 37

// anyCanStart is for jobs that were due while the last pool had nothing to do. They are paused or blocked, or have been dated back.
func (l *looks) anyCanStart(ctx context.Context, target *discovery.Reopened, sites []roster.Site) (bool, error) {
	began := time.Now()
	defer func() { l.recountsAt = time.Now().Add(min(restPerCount*time.Since(began), choresEvery)) }()
	backlog, err := scopeOf(target, sites).Backlog(ctx, target.Settings.Queues)
	return report.SumAll(backlog).Claimable > 0, err
}

// scopeOf takes sites of the target's roster.
func scopeOf(target *discovery.Reopened, sites []roster.Site) operator.Scope {
	if target.Network == nil {
		return target.Scope()
	}
	return target.ScopeOfServed(sites)
}
