package operator

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/pauses"
	"github.com/queuety-pool/queuety-pool/internal/source"
	"github.com/queuety-pool/queuety-pool/internal/source/report"
)

// Pause is one on a queue, or else on the handlers of a name.
type Pause struct {
	Source jobs.Source
	// Name is as jobs.RuleName has it. It is pauses.All for a whole source.
	Queue, Name string
}

// String says what is paused.
func (p Pause) String() string {
	slug, isForGroup := strings.CutPrefix(p.Name, jobs.GroupPrefix)
	switch {
	case p.Name == "":
		return "the queue " + p.Queue
	case p.Name == pauses.All:
		return "all " + Sources.Among(jobs.Sources{p.Source}).Plurals("and")
	case isForGroup:
		return "the " + Sources.Among(jobs.Sources{p.Source}).Plurals("and") + " of the group " + slug
	}
	return "the " + Sources.Among(jobs.Sources{p.Source}).Plurals("and") + " of " + p.Name
}

// Fits reports whether the source can have such a pause.
func (p Pause) Fits() bool {
	of := Sources.Of(p.Source)
	if p.Name == "" {
		return of.HasQueues
	}
	return of.HasGroups || !strings.HasPrefix(p.Name, jobs.GroupPrefix)
}

// PausesIn lists those that a queue's counts show.
func PausesIn(q report.QueueStatus) (all []Pause) {
	described, _ := Sources.Named(q.Source)
	if q.IsQueuePaused {
		all = append(all, Pause{Source: described.Source, Queue: q.Queue})
	}
	for name := range strings.SplitSeq(q.PausedNames, report.BetweenPauses) {
		if name != "" {
			all = append(all, Pause{Source: described.Source, Name: name})
		}
	}
	return all
}

// SetPaused pauses or resumes on each site that has the source. One site's failure stops no other.
func (s Scope) SetPaused(ctx context.Context, pause Pause, paused bool) (err error) {
	for _, p := range s.Only(pause.Source).parts() {
		ofPart := p.setPaused(ctx, pause, paused)
		if ofPart != nil && s.IsNetwork() {
			ofPart = fmt.Errorf("on %s: %w", p.Place.Site, ofPart)
		}
		err = errors.Join(err, ofPart)
	}
	return err
}

func (p part) setPaused(ctx context.Context, pause Pause, paused bool) error {
	if queues, hasQueues := p.reports().(source.QueueReports); hasQueues && pause.Name == "" {
		return queues.SetPaused(ctx, pause.Queue, paused)
	}
	if handlers, canPause := p.reports().(source.Pausable); canPause && pause.Name != "" {
		return handlers.SetPause(ctx, pause.Name, paused)
	}
	return fmt.Errorf("%s cannot be paused", pause)
}

// PlacedPause is one on a site.
type PlacedPause struct {
	report.Place
	Pause
}

// PausedHandlers lists the pauses that are on no queue.
func (s Scope) PausedHandlers(ctx context.Context) (all []PlacedPause, err error) {
	for _, p := range s.parts() {
		handlers, canPause := p.reports().(source.Pausable)
		if !canPause {
			continue
		}
		list, err := handlers.Pauses().Read(ctx)
		if err := p.explain(err); err != nil {
			return nil, err
		}
		for _, pause := range list {
			all = append(all, PlacedPause{p.Place, Pause{Source: p.Source, Name: pause.Name}})
		}
	}
	return all, nil
}

// HasJobOf reports whether any of the latest jobs is of a handler that the name of a pause matches. It takes any group to have one.
func (s Scope) HasJobOf(ctx context.Context, name string) (bool, error) {
	if strings.HasPrefix(name, jobs.GroupPrefix) {
		return true, nil
	}
	longestPiece := slices.MaxFunc(strings.Split(name, "*"), func(a, b string) int { return len(a) - len(b) })
	found, err := s.Search(ctx, report.Filter{Named: longestPiece}, Cursor{}, 1000, time.Second)
	isMatch := func(job report.JobSummary) bool {
		_, matches := pauses.List{{Name: name}}.For(job.Handler, "")
		return matches
	}
	return found.Next != nil || slices.ContainsFunc(found.Jobs, isMatch), err
}
