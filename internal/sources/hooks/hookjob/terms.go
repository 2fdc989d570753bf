// Package hookjob has the terms of a hook job: an action or an event, each of which is a WordPress hook, its arguments and a time.
package hookjob

import (
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/sources/names"
)

// Line is hook jobs of which only so many may run at once on a site, across all pools.
type Line struct {
	// Name is that of a rule of --parallel. It is empty for the source's main line.
	Name   string `json:"name,omitempty"`
	Places int    `json:"places"`
}

// IsMain reports whether it is the line of all the jobs that no rule names.
func (l Line) IsMain() bool { return l.Name == "" }

// SoleName is what the events of WP-Cron's main line have in common that run one at a time.
func SoleName(hook string) string {
	if IsUpdateHook(hook) {
		return installingHooks[0]
	}
	return hook
}

// LineOf names a job's line. WordPress's update hooks stay in the main one, where they run one at a time.
func LineOf(parallel jobs.Rules[int], source jobs.Source, hook, group string) string {
	if rule, found := parallel.For(hook, group); found && (source != names.Cron || !IsUpdateHook(hook)) {
		return rule.Name
	}
	return ""
}

// InLine picks out the jobs of a line, as the terms of a wait.
type InLine struct {
	Name     string
	Parallel jobs.Rules[int]
	// SoleName, if set, narrows them to the events that run one at a time under it.
	SoleName string `json:",omitempty"`
}

// Has reports whether it picks the job.
func (l InLine) Has(source jobs.Source, hook, group string) bool {
	return LineOf(l.Parallel, source, hook, group) == l.Name && (l.SoleName == "" || l.SoleName == SoleName(hook))
}

// The reasons for which only a hook job waits.
const (
	LineFull jobs.Reason = "line_full"
	// Request is the one that has stored it, and Order a job ahead of it that waits for its own.
	Request jobs.Reason = "request"
	Order   jobs.Reason = "order"
	// OwnRunner is the site's, and Setback a try to start it, or one like it, that has gone wrong.
	OwnRunner jobs.Reason = "own_runner"
	Setback   jobs.Reason = "setback"
)

// SweepID is the id of a sweep: a job that has the site's own code look for work, where SQL cannot.
const SweepID = 0

// Terms is what a child must know, beside its id and hook, to claim and run a hook job.
type Terms struct {
	Line  Line   `json:"line"`
	Group string `json:"group,omitempty"`
	// Timeout is zero for none.
	Timeout time.Duration `json:"timeout,omitempty"`
	// BootedAfter is when whatever stored the jobs had ended. A process that began to boot earlier may lack what was saved with them.
	BootedAfter jobs.Instant `json:"booted_after,omitempty"`
	// StoredBy is set instead if that is a worker's process which has not ended, and is its connection. No other may run them.
	StoredBy uint64 `json:"stored_by,omitempty"`
	// SlowAfter, unless it is zero, is how long a job keeps its place in its line.
	SlowAfter time.Duration `json:"slow_after,omitempty"`
	// AloneFor is set for an event of the main line. It is how long that waits for the shutdown work of another process's events.
	AloneFor time.Duration `json:"alone_for,omitempty"`
	// Late is how long it has been due.
	Late time.Duration `json:"late,omitempty"`
	// LastTry says that the job has kept failing before it began, and is to be given up if it does so again.
	LastTry bool `json:"last_try,omitempty"`

	// Event is set for an event, and Store for an action. A sweep has neither.
	Event *EventKey    `json:"event,omitempty"`
	Store *ActionStore `json:"store,omitempty"`
	// Args is an event's, serialized, unless they are longer than LongestArgs. Due is when it was to run.
	Args []byte    `json:"args,omitempty"`
	Due  time.Time `json:"due,omitzero"`
	// Replaces is the sources whose own events of WP-Cron must take no jobs, since the pool runs those.
	Replaces jobs.Sources `json:"replaces,omitempty"`
	// TakesCronLock says that nobody keeps visits from running the site's events, so the job's own process must.
	TakesCronLock bool `json:"takes_cron_lock,omitempty"`
}

// LongestArgs is the most bytes of an event's arguments that are kept for a retry. They must fit in an offer.
const LongestArgs = 256 << 10

// EventKey is the three keys under which the cron option has an event. They need not be UTF-8.
type EventKey struct {
	Time []byte `json:"time"`
	Hook []byte `json:"hook"`
	Args []byte `json:"args"`
}

// ActionStore is what differs between sites, and versions of Action Scheduler, in how an action is claimed.
type ActionStore struct {
	// ClaimsIndex is the index that finds the unfinished actions which have a claim.
	ClaimsIndex string `json:"claims_index"`
	// KeepsClaims says that a finished action keeps the id of its claim.
	KeepsClaims bool `json:"keeps_claims"`
	// StaleAfter is how long another runner's claim counts without a sign of life.
	StaleAfter time.Duration `json:"stale_after"`
}
