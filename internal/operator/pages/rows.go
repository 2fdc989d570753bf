package pages

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/operator"
	"github.com/queuety-pool/queuety-pool/internal/source/report"
	"github.com/queuety-pool/queuety-pool/internal/timetext"
)

// This file has what the shared parts of the templates take.

// Machines is the fleet in two lists, of which the second is folded away.
type Machines struct{ Present, Gone []Machine }

// Machine is one pool.
type Machine struct {
	operator.Bar
	IsThisPool bool
	// State is "ready", or why it is not.
	State string
}

// goneAfter is how long a silent pool stays in view. One that has stopped on purpose goes at once.
const goneAfter = 15 * time.Minute

// SortMachines puts the pool of that name first, then those that are silent, and those that have gone by when they did.
func SortMachines(fleet []operator.Machine, thisPool string) (sorted Machines) {
	for _, bar := range operator.Bars(fleet) {
		m := Machine{Bar: bar, State: bar.Facts().State, IsThisPool: bar.Machine.Machine == thisPool && !bar.HasStopped()}
		isLongSilent := m.IsSilent() && m.SilentS > goneAfter.Seconds()
		if m.HasStopped() || isLongSilent {
			sorted.Gone = append(sorted.Gone, m)
		} else {
			sorted.Present = append(sorted.Present, m)
		}
	}
	rank := func(m Machine) int { return slices.Index([]bool{m.IsThisPool, m.IsSilent(), true}, true) }
	slices.SortStableFunc(sorted.Present, func(a, b Machine) int { return rank(a) - rank(b) })
	slices.SortStableFunc(sorted.Gone, func(a, b Machine) int { return cmp.Compare(a.SilentS, b.SilentS) })
	return sorted
}

// mostGoneShown bounds the page, where a flush from cron leaves a row every minute.
const mostGoneShown = 50

// LatestGone is the first of Gone.
func (m Machines) LatestGone() []Machine { return m.Gone[:min(len(m.Gone), mostGoneShown)] }

// RunningJob is one with what a page says of it.
type RunningJob struct {
	report.RunningJob
	// For is empty if it is not known. Where is empty for this pool.
	For, Where string
	// IsStranded says that its pool has gone silent, so that it is probably not running at all.
	IsStranded bool
	// Link and SiteLink may be empty.
	Link, SiteLink string
}

// Elsewhere says what the database knows of who runs a job. age is that of the answer which has it.
func Elsewhere(job report.RunningJob, fleet []operator.Machine, age time.Duration) RunningJob {
	row := RunningJob{RunningJob: job, Where: cmp.Or(job.Context.Pool().Machine, "the site's own runner")}
	if job.Pool != nil {
		row.Where = "a pool"
	}
	for _, m := range fleet {
		if m.Machine == row.Where || (job.Pool != nil && *job.Pool != 0 && *job.Pool == m.Bulletin.Key) {
			row.Where, row.IsStranded = m.Machine, m.IsSilent()
		}
	}
	if job.ForS != nil {
		row.For = timetext.Span(time.Duration(*job.ForS)*time.Second + age.Truncate(time.Second))
	}
	return row
}

// Chart is a few series over time, which page.js draws.
type Chart struct {
	ID, Title string `json:"-"`
	// Times is in seconds of Unix time.
	Times  []int64  `json:"times"`
	Series []Series `json:"series"`
	// Top is the least that the axis reaches.
	Top float64 `json:"top"`
}

// Series has a value, or nil, for each time. Colour is the name of one in page.css.
type Series struct {
	Label  string     `json:"label"`
	Colour string     `json:"colour"`
	Values []*float64 `json:"values"`
}

// JSON is for the attribute that page.js reads.
func (c Chart) JSON() (string, error) {
	text, err := json.Marshal(c)
	return string(text), err
}
