package report

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
)

// Stats is how the attempts have gone that ended within some time.
type Stats struct {
	// Handlers has those with the most failures first, and then the slowest.
	Handlers []HandlerStats
	// Total has no handler, and Timeline is the same in equal steps, oldest first.
	Total    HandlerStats
	Timeline []Step
	StepS    int64
}

// HandlerStats is one handler's. The durations are those of its completed attempts.
type HandlerStats struct {
	Handler   string `json:"handler"`
	Completed int64  `json:"completed"`
	Failed    int64  `json:"failed"`
	P50MS     *int64 `json:"p50_ms"`
	P95MS     *int64 `json:"p95_ms"`
	PeakKB    *int64 `json:"peak_kb"`
	// WaitS is the mean time from due to started.
	WaitS  *float64 `json:"wait_s"`
	Source string   `json:"source"`
	// Estimated says that the log had too many rows to read, and that the figures come from a sample.
	Estimated bool `json:"estimated"`
	// LongestFailureMS is the longest that a failed attempt has taken, as one does that times out.
	LongestFailureMS int64 `json:"-"`
}

// Step is a part of a timeline.
type Step struct {
	Began time.Time
	// Covers is less than a whole step at either end.
	Covers            time.Duration
	Completed, Failed int64
	WaitS             *float64
}

// Tally adds attempts up. One that stands for others in a sample weighs as much as they do.
type Tally struct {
	completed, failed float64
	// durations is the weight of the completed ones by their milliseconds.
	durations                map[int64]float64
	peakKB, longestFailureMS int64
	// waited is the seconds that the attempts of the weight waitsKnown have waited.
	waited, waitsKnown float64
	isEstimated        bool
}

// AddAttempts adds those of these weights.
func (t *Tally) AddAttempts(completed, failed float64) {
	t.completed, t.failed = t.completed+completed, t.failed+failed
}

// AddPeak notes how much memory an attempt has taken.
func (t *Tally) AddPeak(kb int64) { t.peakKB = max(t.peakKB, kb) }

// AddFailure notes how long a failed attempt has taken.
func (t *Tally) AddFailure(ms int64) { t.longestFailureMS = max(t.longestFailureMS, ms) }

// MarkEstimated says that some of its attempts are a sample.
func (t *Tally) MarkEstimated() { t.isEstimated = true }

// AddDuration notes how long completed attempts of that weight have taken.
func (t *Tally) AddDuration(ms int64, weight float64) {
	if t.durations == nil {
		t.durations = map[int64]float64{}
	}
	t.durations[ms] += weight
}

// AddWaits notes the seconds that attempts of that weight have waited in all.
func (t *Tally) AddWaits(seconds, weight float64) {
	t.waited, t.waitsKnown = t.waited+seconds, t.waitsKnown+weight
}

func (t *Tally) meanWait() *float64 {
	if t.waitsKnown == 0 {
		return nil
	}
	return new(math.Round(10*t.waited/t.waitsKnown) / 10)
}

// percentile is the shortest duration that so many percent of the attempts have kept within.
func (t *Tally) percentile(percent float64) *int64 {
	var all, within float64
	for _, weight := range t.durations {
		all += weight
	}
	for _, ms := range slices.Sorted(maps.Keys(t.durations)) {
		within += t.durations[ms]
		if 100*within >= percent*all {
			return &ms
		}
	}
	return nil
}

func (t *Tally) stats() HandlerStats {
	stats := HandlerStats{
		Completed: int64(math.Round(t.completed)), Failed: int64(math.Round(t.failed)),
		P50MS: t.percentile(50), P95MS: t.percentile(95), WaitS: t.meanWait(), Estimated: t.isEstimated, LongestFailureMS: t.longestFailureMS,
	}
	if t.peakKB > 0 {
		stats.PeakKB = &t.peakKB
	}
	return stats
}

// Tallies is those of each handler, and of each step.
type Tallies struct {
	byHandler map[handlerOf]*Tally
	steps     []Tally
	// first is when the first step begins, and step how long each is, in seconds of Unix time.
	first, step int64
	since, now  time.Time
}

type handlerOf struct {
	source jobs.Source
	name   string
}

const timelineSteps = 60

// NewTallies has steps of whole minutes that begin at round times, so that a chart does not jitter.
func NewTallies(since, now time.Time) *Tallies {
	step := 60 * max(int64(math.Ceil(now.Sub(since).Minutes()/timelineSteps)), 1)
	first := since.Unix() / step * step
	return &Tallies{byHandler: map[handlerOf]*Tally{}, steps: make([]Tally, max(now.Unix()-first, 0)/step+1), first: first, step: step, since: since, now: now}
}

// OfHandler is the tally of a handler. Each attempt goes in that, and in that of its step.
func (t *Tallies) OfHandler(source jobs.Source, name string) *Tally {
	key := handlerOf{source, name}
	if t.byHandler[key] == nil {
		t.byHandler[key] = &Tally{}
	}
	return t.byHandler[key]
}

// OfStep is the tally of the step that a time is in.
func (t *Tallies) OfStep(unixTime int64) *Tally {
	return &t.steps[min(max(unixTime-t.first, 0)/t.step, int64(len(t.steps)-1))]
}

// Since is when the first attempts may have ended, by the database's clock.
func (t *Tallies) Since() time.Time { return t.since }

// Stats is the result.
func (t *Tallies) Stats() Stats {
	stats := Stats{Handlers: []HandlerStats{}, StepS: t.step}
	var total Tally
	for key, own := range t.byHandler {
		row := own.stats()
		row.Handler, row.Source = key.name, key.source.Name()
		stats.Handlers = append(stats.Handlers, row)
		total.completed, total.failed, total.isEstimated = total.completed+own.completed, total.failed+own.failed, total.isEstimated || own.isEstimated
		total.waited, total.waitsKnown = total.waited+own.waited, total.waitsKnown+own.waitsKnown
	}
	stats.Total = total.stats()
	slices.SortFunc(stats.Handlers, func(a, b HandlerStats) int { return cmp.Or(cmp.Compare(b.Failed, a.Failed), SlowestFirst(a, b)) })
	for i, own := range t.steps {
		row, began := own.stats(), t.first+int64(i)*t.step
		covers := time.Duration(min(began+t.step, t.now.Unix())-max(began, t.since.Unix())) * time.Second
		stats.Timeline = append(stats.Timeline, Step{time.Unix(began, 0), covers, row.Completed, row.Failed, row.WaitS})
	}
	return stats
}

// SlowestFirst orders handlers by their 95th percentile, or by their longest failure if that is longer.
func SlowestFirst(a, b HandlerStats) int {
	slowness := func(h HandlerStats) int64 { return max(*cmp.Or(h.P95MS, new(int64(0))), h.LongestFailureMS) }
	return cmp.Or(cmp.Compare(slowness(b), slowness(a)), cmp.Compare(a.Handler, b.Handler), cmp.Compare(a.Source, b.Source))
}
