// Package recurrence says when a schedule's ticks are.
package recurrence

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/timetext"
)

// Spec is a rule as it is given and stored: an interval, or a cron expression with its time zone.
type Spec struct {
	EveryS         int64
	Cron, Timezone string
}

func (s Spec) String() string {
	if s.Cron == "" {
		return "every " + exactly(s.EveryS)
	}
	return s.Cron + " " + s.Timezone
}

// exactly falls back on seconds for an interval that two units would round.
func exactly(seconds int64) string {
	interval := time.Duration(seconds) * time.Second
	words := timetext.Span(interval)
	if read, _ := timetext.Parse(words, time.Second); read != interval {
		return fmt.Sprint(seconds, "s")
	}
	return words
}

// Rule is a Spec that has been checked, and is spelled in one way.
type Rule struct {
	Spec
	// calendar is nil for an interval.
	calendar *calendar
}

// Parse checks a spec.
func Parse(spec Spec) (rule Rule, err error) {
	switch hasCron := spec.Cron != ""; {
	case hasCron && spec.EveryS != 0:
		return rule, errors.New("a schedule has an interval or a cron expression, and not both")
	case hasCron:
		return parseCron(spec)
	case spec.EveryS == 0:
		return rule, errors.New("a schedule needs an interval or a cron expression")
	case spec.EveryS < 0 || spec.EveryS > jobs.WholeSeconds(jobs.LongestWait):
		return rule, fmt.Errorf("the interval is %d s; want 1 s to ten years", spec.EveryS)
	case spec.Timezone != "":
		return rule, errors.New("a time zone is for a cron expression, since an interval is the same in all")
	}
	return Rule{Spec: spec}, nil
}

// Next is the tick after a tick. For a schedule that has had none, pass the present time.
func (r Rule) Next(tick time.Time) time.Time { return r.FirstAfter(tick, tick) }

// FirstAfter is the first tick after a time. An interval is counted from known, which is any other tick, so that it never drifts.
func (r Rule) FirstAfter(after, known time.Time) time.Time {
	if r.calendar != nil {
		return r.calendar.next(after)
	}
	sinceLast := ((after.Unix()-known.Unix())%r.EveryS + r.EveryS) % r.EveryS
	return time.Unix(after.Unix()-sinceLast+r.EveryS, 0).UTC()
}

// Zone is that of its expression, or UTC.
func (r Rule) Zone() *time.Location {
	if r.calendar == nil {
		return time.UTC
	}
	return r.calendar.zone
}

// Plan is where a schedule stands.
type Plan struct {
	// NextAt is the first tick that is yet to be dealt with.
	NextAt time.Time
	// ValidFrom is one interval before the plan was made. A clock that shows less has been set back, so far that to wait for
	// NextAt would cost more ticks than to go by the new time repeats.
	ValidFrom time.Time
}

// PlanFor makes one with that tick next.
func (r Rule) PlanFor(now, next time.Time) Plan {
	interval := max(next.Sub(now), r.Next(next).Sub(next)) // those of an expression may differ
	return Plan{NextAt: next, ValidFrom: now.Add(-interval)}
}

// NameOf is a schedule's name as it is stored.
func NameOf(typed string) string { return strings.ToLower(strings.TrimSpace(typed)) }
