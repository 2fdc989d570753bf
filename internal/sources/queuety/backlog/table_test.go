package backlog

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/pauses"
	"github.com/queuety-pool/queuety-pool/internal/sources/queuety/jobtable"
)

// table is a source in memory.
type table struct {
	mu   sync.Mutex
	rows []*row // row i has the id i+1
	err  error
	// delay is how long an answer takes to arrive, during which the rows may change.
	delay time.Duration
	// scanCost is how much longer that is for a read of ranges, and profileCost for a profile.
	scanCost, profileCost time.Duration
	rowsRead              int
}

type row struct {
	jobs.Candidate
	status    string // empty while its insert is not committed
	dueAt     time.Time
	dependsOn uint64
	rate      jobtable.RateOrigin
	runs      int
}

func (t *table) change(edit func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	edit()
}

// add inserts count pending rows like the one given, and returns the last.
func (t *table) add(count int, like row) (last *row) {
	t.change(func() {
		for range count {
			last = new(like)
			last.ID, last.Queue, last.Handler, last.status = uint64(len(t.rows)+1), cmp.Or(like.Queue, "first"), cmp.Or(like.Handler, "send"), "pending"
			t.rows = append(t.rows, last)
		}
	})
	return last
}

func (t *table) claimable(r *row) bool {
	isBlocked := r.dependsOn != 0 && t.rows[r.dependsOn-1].status != "completed"
	return r.status == "pending" && !r.dueAt.After(time.Now()) && !isBlocked
}

// answer reads the rows as they are now, and returns after the delay.
func answer[T any](t *table, read func() T) (T, error) {
	t.mu.Lock()
	value, delay, err := read(), t.delay, t.err
	t.mu.Unlock()
	time.Sleep(delay)
	return value, err
}

func (t *table) LastID(context.Context) (uint64, error) {
	return answer(t, func() uint64 {
		for _, r := range slices.Backward(t.rows) {
			if r.status != "" {
				return r.ID
			}
		}
		return 0
	})
}

func (t *table) Pauses(context.Context) (pauses.List, error) { return nil, nil }

func (t *table) Pulse(context.Context, []string) (string, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	var completed, due int
	for _, r := range t.rows {
		if r.status == "completed" {
			completed++
		} else if !r.dueAt.After(time.Now()) {
			due++
		}
	}
	return fmt.Sprint(completed, due), t.err
}

func (t *table) Read(_ context.Context, ranges []jobtable.Range, limit int) ([][]jobs.Candidate, error) {
	var cost time.Duration
	t.change(func() { cost = t.scanCost })
	defer time.Sleep(cost)
	return answer(t, func() [][]jobs.Candidate {
		found := make([][]jobs.Candidate, len(ranges))
		for i, span := range ranges {
			for _, r := range t.rows {
				if len(found[i]) < limit && t.claimable(r) && r.isIn(span) {
					found[i] = append(found[i], r.Candidate)
					t.rowsRead++
				}
			}
		}
		return found
	})
}

func (r *row) isIn(span jobtable.Range) bool {
	matches := func(filter jobtable.Filter) bool { return filter.Matches(&r.Candidate, r.rate) }
	misses := func(filter jobtable.Filter) bool { return !matches(filter) }
	inLane := r.Queue == span.Queue && jobtable.Level(&r.Candidate) == span.Level
	return inLane && r.ID > span.After && r.ID <= span.Through && !slices.ContainsFunc(span.Must, misses) && !slices.ContainsFunc(span.Not, matches)
}

const probePage = 256

func (t *table) Probe(_ context.Context, queues []string, probe jobtable.Probe) (jobtable.News, error) {
	return answer(t, func() jobtable.News {
		news, fresh := jobtable.News{Claimable: make([][]jobs.Candidate, len(queues))}, 0
		for _, r := range t.rows {
			if r.status == "" {
				continue
			}
			isNew := r.ID > probe.After && fresh < probePage
			if isNew {
				fresh++
			}
			asked := isNew || slices.Contains(probe.IDs, r.ID)
			if asked {
				news.Seen = append(news.Seen, r.ID)
			}
			position := slices.Index(queues, r.Queue)
			if (asked || slices.Contains(probe.Parents, r.dependsOn)) && position >= 0 && t.claimable(r) {
				news.Claimable[position] = append(news.Claimable[position], r.Candidate)
			}
			if r.status == "processing" && (probe.Processing || probe.Limits) {
				news.Processing = append(news.Processing, r.Candidate)
			}
		}
		news.Overflow = fresh == probePage
		return news
	})
}

func (t *table) RateOrigins(_ context.Context, ids []uint64) (map[uint64]jobtable.RateOrigin, error) {
	return answer(t, func() map[uint64]jobtable.RateOrigin {
		origins := map[uint64]jobtable.RateOrigin{}
		for _, id := range ids {
			origins[id] = cmp.Or(t.rows[id-1].rate, jobtable.RateOfHandler)
		}
		return origins
	})
}

func (t *table) Profile(context.Context, string, time.Duration) (jobs.Profile, error) {
	cost, err := answer(t, func() time.Duration { return t.profileCost })
	time.Sleep(cost)
	return jobs.Profile{}, err
}
