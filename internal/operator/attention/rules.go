package attention

import (
	"cmp"
	"slices"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/operator"
)

// rules is what the pools have been told, taken together, so that each of them and the console judge alike.
type rules struct {
	// late is the shortest of any pool, and expect has each handler's shortest.
	late   time.Duration
	expect []operator.Expectation
	// completed is the expected handlers of which any pool knows a run.
	completed []string
	// lag is how long a pool may take to write down what it has done, and silentAfter how long the slowest may be quiet.
	lag, silentAfter time.Duration
	// failures changes when a job has failed in any pool.
	failures       int64
	concernedSites map[uint64]bool
}

// restartTime is how long the rules of a pool that has gone still count, unless another has taken its place.
const restartTime = 15 * time.Minute

func rulesOf(pools []operator.Machine) rules {
	all := rules{concernedSites: map[uint64]bool{}}
	for _, m := range pools {
		all.failures += m.Failed
		isRecent := m.QuietS < restartTime.Seconds()
		if !m.Bulletin.Lasts || !isRecent {
			continue
		}
		all.completed = append(all.completed, m.Bulletin.Completed...)
		for _, id := range m.Bulletin.ConcernedSites {
			all.concernedSites[id] = true
		}
		if m.Serves() || !isReplaced(m, pools) {
			all.add(m)
		}
	}
	all.late = cmp.Or(all.late, DefaultLate)
	return all
}

func (r *rules) add(m operator.Machine) {
	seconds := func(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }
	r.late = min(cmp.Or(r.late, m.Bulletin.Late), m.Bulletin.Late)
	r.lag, r.silentAfter = max(r.lag, seconds(m.Facts().ReportingS)), max(r.silentAfter, seconds(operator.SilentAfterS(m.Facts().ReportingS)))
	for _, wanted := range m.Bulletin.Expect {
		at := slices.IndexFunc(r.expect, func(other operator.Expectation) bool { return other.Handler == wanted.Handler })
		switch {
		case at < 0:
			r.expect = append(r.expect, wanted)
		case wanted.Every < r.expect[at].Every:
			r.expect[at] = wanted
		}
	}
}

// isReplaced reports whether a pool of the same queues has been started since about when this one was last heard of.
func isReplaced(m operator.Machine, pools []operator.Machine) bool {
	return slices.ContainsFunc(pools, func(other operator.Machine) bool {
		isLater := other.Bulletin.Began.After(m.Bulletin.Began) && other.Facts().UptimeS+other.SilentS < m.SilentS+overlap(m).Seconds()
		return other.Bulletin.Lasts && other.Queues == m.Queues && isLater
	})
}

// overlap is how long before a pool's end its successor may have begun. In a rolling update, that is before the drain.
func overlap(m operator.Machine) time.Duration {
	if state := m.Facts().State; m.HasStopped() || state == "draining" {
		return silentFor + restartTime
	}
	return time.Second // an uptime is in whole seconds
}

// Inherit gives each expectation the time since which earlier pools have had it, or a restart would put off its first notice.
func Inherit(expect []operator.Expectation, pools []operator.Machine) []operator.Expectation {
	expect = slices.Clone(expect)
	for _, m := range pools {
		for _, earlier := range m.Bulletin.Expect {
			at := slices.IndexFunc(expect, func(own operator.Expectation) bool { return own.Handler == earlier.Handler })
			if at >= 0 && earlier.Since.Before(expect[at].Since) {
				expect[at].Since = earlier.Since
			}
		}
	}
	return expect
}
