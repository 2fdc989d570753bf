package recurrence

import (
	"cmp"
	"fmt"
	"strings"
	"time"
)

// CatchUp says what becomes of the ticks that have passed while no job could be added.
type CatchUp string

// The choices.
const (
	Once CatchUp = "once"
	None CatchUp = "none"
	All  CatchUp = "all"
)

// ParseCatchUp takes nothing for Once.
func ParseCatchUp(text string) (CatchUp, error) {
	choice := cmp.Or(CatchUp(strings.ToLower(strings.TrimSpace(text))), Once)
	if choice != Once && choice != None && choice != All {
		return "", fmt.Errorf("the catch-up is %.40q; want once, none or all", text)
	}
	return choice, nil
}

// grace is how late a tick may be under None, so that a restart does not cost it.
const grace = time.Minute

// Step is what is to be done for a schedule that is due.
type Step struct {
	Plan
	// Misses says that some tick gets no job of its own.
	AddsJob, Misses bool
}

// Step takes the schedule's first tick that has not been dealt with.
func (r Rule) Step(now, due time.Time, catchUp CatchUp) Step {
	following := r.Next(due)
	if catchUp == All {
		return Step{Plan: r.PlanFor(now, following), AddsJob: true}
	}
	hasRecentTick := now.Sub(due) < grace || !r.FirstAfter(now.Add(-grace), due).After(now)
	addsJob := catchUp == Once || hasRecentTick
	return Step{Plan: r.PlanFor(now, r.FirstAfter(now, due)), AddsJob: addsJob, Misses: !addsJob || !following.After(now)}
}

// AfterPause is the next tick once those of a pause are left out. Any that were owed as it began are owed still.
func (r Rule) AfterPause(next, began, now time.Time) time.Time {
	switch {
	case next.After(now):
		return next
	case next.After(began):
		return r.FirstAfter(now, next)
	}
	for inPause := r.FirstAfter(began, next); !inPause.After(now); inPause = r.Next(inPause) {
		next = r.Next(next)
	}
	return next
}
