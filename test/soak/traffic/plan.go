package traffic

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"
)

// meanGap is between two requests. Most take longer, so they overlap.
const meanGap = 100 * time.Millisecond

// request is the script of one, for soak-requests.php.
type request struct {
	Name  string
	Steps []step
	gap   time.Duration // since the one before
	site  string        // its path
}

// step is one thing that a request does, and the pause after it.
type step struct {
	Do, Then string
	PauseMS  int
}

const event, action, cancellable, runNow = "event", "action", "cancellable", "run now"

func (s step) storesJob() bool {
	return slices.Contains([]string{event, action, cancellable, runNow}, s.Do)
}

// planner invents requests. The seed alone decides them, so every runner gets the same.
type planner struct {
	*rand.Rand
	// kinds is those of the jobs that the site has.
	kinds []string
}

// plan returns requests that store that many jobs themselves. They are dealt from a deck, so a short run has every kind too.
func (p planner) plan(jobs int, sites []string) (requests []request) {
	for jobs > 0 {
		for _, steps := range p.deck() {
			gap := time.Duration(p.ExpFloat64() * float64(meanGap))
			requests = append(requests, request{fmt.Sprint("request", len(requests)), steps, gap, sites[p.IntN(len(sites))]})
			for _, s := range steps {
				if s.storesJob() {
					jobs--
				}
			}
		}
	}
	return requests
}

func (p planner) deck() (deck [][]step) {
	only := func(do string) func() []step { return func() []step { return []step{p.pause(), {Do: do}} } }
	for _, card := range []struct {
		copies int
		steps  func() []step
	}{
		{12, func() []step { return nil }}, // a visit, which may spawn WP-Cron
		{6, func() []step { return append([]step{p.pause()}, p.jobs(event, 1+p.IntN(3))...) }},
		{1, func() []step { return p.jobs(event, 10) }},
		{8, func() []step { return p.jobs(p.kinds[len(p.kinds)-1], 1+p.IntN(2)) }},
		{4, func() []step { return append([]step{{Do: "setting"}}, p.jobs(p.anyKind(), 1)...) }},
		{2, func() []step { return p.jobs(cancellable, 3) }},
		{1, only("wp_unschedule_event")},
		{1, only("wp_clear_scheduled_hook")},
		{1, only("wp_unschedule_hook")},
		{1, only(runNow)},
		{1, only("flush")},
	} {
		for range card.copies {
			deck = append(deck, card.steps())
		}
	}
	p.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
	return deck
}

// pause lets a request's copy of the options grow old.
func (p planner) pause() step { return step{Do: "pause", PauseMS: p.pauseMS()} }

func (p planner) pauseMS() int { return []int{0, 0, 5, 20, 20, 30, 100, 300}[p.IntN(8)] }

func (p planner) anyKind() string { return p.kinds[p.IntN(len(p.kinds))] }

// jobs stores that many. One in three stores another, and a third of those yet another.
func (p planner) jobs(kind string, count int) (steps []step) {
	for range count {
		s := step{Do: kind, PauseMS: p.pauseMS()}
		switch roll := p.IntN(9); {
		case roll < 1:
			s.Then = p.anyKind() + "," + p.anyKind()
		case roll < 3:
			s.Then = p.anyKind()
		}
		steps = append(steps, s)
	}
	return steps
}
