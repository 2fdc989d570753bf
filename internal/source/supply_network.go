package source

import (
	"context"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/sites/roster"
)

// This file has what a driver needs to be served under --network.

// Scout is a Driver that can tell when a closed site next has work.
type Scout interface {
	// TableKinds is the tables that it must know whether a site has, as statements name them. A site has the source if it has the first.
	TableKinds(jobs.Source) []string
	// Glance adds the source's part of the statement that reads many sites at once.
	Glance(*Glance, jobs.Source)
}

// Glance is one site's part of that statement, and the sighting that it fills.
type Glance struct {
	Site   roster.Site
	Roster *roster.Roster
	Queues []string
	// Since asks, for each source in it, for Times.Later too.
	Since      map[jobs.Source]time.Time
	AsksChores bool
	// AsksPauses asks for KeepsPause.
	AsksPauses bool
	// LastNotes is the Notes of the site's last sighting. It must not be changed.
	LastNotes map[jobs.Source]any
	// Timeout is how long a statement may take.
	Timeout time.Duration

	Columns []Column
	// Afterwards is what must be read or worked out once the columns have been taken in.
	Afterwards []func(context.Context) error
	// MoreTables counts those that the columns read, beyond one for each source.
	MoreTables int
	*Sighting
}

// Column is an expression, and what takes in its value unless that is NULL.
type Column struct {
	Expression string
	Args       []any
	Take       func(readAt time.Time, value string)
}

// Add adds a column.
func (g *Glance) Add(take func(readAt time.Time, value string), expression string, args ...any) {
	g.Columns = append(g.Columns, Column{expression, args, take})
}

// Sighting is what a glance has shown of a site.
type Sighting struct {
	// Refusal is why this site cannot be read, while others can. The rest then means nothing.
	Refusal error
	Times   map[jobs.Source]Times
	// Running has the sources with a job that is running or claimed, and Chores those with periodic work that is due.
	Running, Chores jobs.Sources
	// Damaged has those whose Warden is to mend the site.
	Damaged jobs.Sources
	// IsAmiss says that the site has jobs which its tables do not show, so that it is surveyed once.
	IsAmiss bool
	// KeepsPause is that of a PauseKeeper.
	KeepsPause bool
	// Notes is what each source wants to know again at the next glance.
	Notes map[jobs.Source]any
	// Plugins changes with the site's own active plugins and theme.
	Plugins string
}

// Times is when a source's jobs are due. Each is zero if there is no such job.
type Times struct {
	// First is that of the earliest, and Later that of the earliest from Glance.Since on.
	First, Later time.Time
}

// NoteFirst takes the time of a job that may be the source's earliest.
func (s *Sighting) NoteFirst(source jobs.Source, due time.Time) {
	times := s.Times[source]
	times.First = earlier(times.First, due)
	s.Times[source] = times
}

// NoteLater does the same for Times.Later.
func (s *Sighting) NoteLater(source jobs.Source, due time.Time) {
	times := s.Times[source]
	times.Later = earlier(times.Later, due)
	s.Times[source] = times
}

func earlier(known, due time.Time) time.Time {
	if known.IsZero() || due.Before(known) {
		return due
	}
	return known
}

// Surveyor is the Supply that boots its site to see which sources that has, and tells the SiteKeeper. It is read even while it has none itself.
// On a pool's only site, its Run makes the surveys. A network asks for each, and only for a site that has work.
type Surveyor interface {
	// Survey makes one. With readmit, a source that has been admitted is checked anew.
	Survey(ctx context.Context, readmit bool) Survey
	// Lapse says that the last survey is too old to go by.
	Lapse(roster.Site)
	// Coverage is how one of its own sources is run, by what it knows now.
	Coverage(jobs.Source) Coverage
	// Hear takes the sources whose jobs SQL does not show, as a child has found. It has the site surveyed if that is news.
	Hear(hidden jobs.Sources)
	// BootError is why the last of its own surveys could not load the site, or nil.
	BootError() error
	// IsAboutToStart reports whether a job is due, and only waits a moment.
	IsAboutToStart(now time.Time) bool
}

// Survey is what came of one.
type Survey struct {
	// Loaded says that the site has, and BootError otherwise why not.
	Loaded    bool
	BootError error
	// Refused has the sources that the site has and that were not admitted, and Refusal tells an operator why.
	Refused jobs.Sources
	Refusal string
}

// Coverage is how a source's jobs are found on a site.
type Coverage struct {
	// IsRun says that they can start without another survey.
	IsRun bool
	// IsSwept says that the site's own code looks for them on a timer, and IgnoresTables that a glance then shows nothing of use.
	IsSwept, IgnoresTables bool
}

// Warden is a Service that looks after its sources on all the sites of a network.
type Warden interface {
	// Refusal is why none of its jobs may run on any site, or nil. It is asked every second.
	Refusal(context.Context) error
	// MayHideJobs says that a glance cannot be trusted on a site that has not been surveyed.
	MayHideJobs() bool
	// Mend is for a site that a sighting has shown damaged. It does not wait, and calls done with the outcome.
	Mend(siteID uint64, done func(error))
	// ClaimedSites lists those on which any pool has a claim. ForgetDeletedSite drops the claims on one that is no longer listed.
	ClaimedSites(context.Context) ([]uint64, error)
	ForgetDeletedSite(ctx context.Context, siteID uint64) error
	// Leave comes after the pool's last job, with the time until which each site was open, by its id.
	Leave(now time.Time, openUntil map[uint64]time.Time)
}
