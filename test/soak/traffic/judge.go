package traffic

import (
	"fmt"
	"math"
	"slices"
)

// Check is a promise, and each case in which it was broken.
type Check struct {
	Name     string
	Breaches []string
}

// outcome is what came of one run.
type outcome struct {
	setup
	tally
	hasActions bool
	// endedSeries is the sites whose recurring event has no next run.
	endedSeries []string
	// err is why the run could not go on, or how it ended badly.
	err error
}

// checks holds a run against the promises. stock is the same load on the same cache without a pool, or nil.
func (o *outcome) checks(stock *outcome) []Check {
	if o.err != nil && o.jobs == 0 {
		return []Check{{"the run came to its end", []string{o.err.Error()}}}
	}
	checks := []Check{{"the run came to its end", o.badEnds()}, {"the runner ran its share", o.idleness()}}
	if o.runner == ownRunners {
		return checks
	}
	checks = append(checks,
		Check{"no job ran again because of the pool", o.twice},
		Check{"no job started early", o.early},
		Check{"no job ran in a stale process", o.stale},
		Check{"no event that the pool's processes scheduled was lost", slices.Concat(o.lostOfPool, o.endedSeries)},
		Check{"no action was lost", o.lostActions})
	switch {
	case o.runner == poolAndCompanion:
		checks = append(checks, Check{"no event was lost between two web requests", slices.Concat(o.lostOfRequests, o.lostOfWebJobs)},
			Check{"no job ran again after the site's own runner", o.twiceAfterWeb})
	case stock != nil && stock.err == nil:
		checks = append(checks, Check{"requests lost no more events than without a pool", o.lossBeyond(stock)},
			Check{"no more jobs ran again after the site's own runner than without a pool", o.repeatsBeyond(stock)})
	}
	return checks
}

func (o *outcome) badEnds() []string {
	if o.err != nil {
		return append([]string{o.err.Error()}, o.unfinished...)
	}
	return o.unfinished
}

// idleness keeps a pool from passing by leaving the work to the site, or by refusing it.
// "Run now" and a flush do give some to wp-cron.php.
func (o *outcome) idleness() (breaches []string) {
	for isAction, kind := range map[bool]string{false: "events", true: "actions"} {
		own, all := o.poolRuns[isAction], o.runs[isAction]
		if o.runner == ownRunners {
			own = all - own
		}
		if isExpected := !isAction || o.hasActions; isExpected && (own == 0 || 4*own < all) {
			breaches = append(breaches, fmt.Sprintf("it had %d of the %d runs of %s", own, all, kind))
		}
	}
	if 100*o.refusals > o.jobs {
		breaches = append(breaches, fmt.Sprintf("WordPress refused %d jobs, and stored %d", o.refusals, o.jobs))
	}
	if o.recurrences == 0 {
		breaches = append(breaches, "the recurring event never ran")
	}
	return breaches
}

// repeatsBeyond needs no margin, since beside a pool the site's own runner has few of the jobs.
func (o *outcome) repeatsBeyond(stock *outcome) []string {
	if len(o.twiceAfterWeb) <= len(stock.twiceAfterWeb) {
		return nil
	}
	return o.twiceAfterWeb
}

// lossBeyond allows for chance. A request tends to lose its events together, so the variance of a run's loss is taken
// over requests, where the sum of the squares is an upper estimate. Four deviations are passed less than once in 30,000 runs.
func (o *outcome) lossBeyond(stock *outcome) []string {
	const deviations = 4
	variance := 0
	for _, run := range []*outcome{o, stock} {
		for _, lost := range run.lossByRequest {
			variance += lost * lost
		}
	}
	lost, usual, margin := len(o.lostOfRequests), len(stock.lostOfRequests), deviations*math.Sqrt(float64(variance))
	if float64(lost-usual) <= margin {
		return nil
	}
	return []string{fmt.Sprintf("%d were lost, against %d, and chance explains a difference of %.0f", lost, usual, margin)}
}
