package backlog

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/sources"
)

const levels = sources.TopLevel - sources.BottomLevel + 1

// probe asks for what is new: rows above the mark, ids that were missing below it, and what our own
// jobs have unblocked. With limited, it also counts what others are running.
func (r *reader) probe(ctx context.Context, limited bool) error {
	r.mu.Lock()
	began := time.Now()
	maps.DeleteFunc(r.holes, func(_ uint64, since time.Time) bool { return began.Sub(since) > holePatience })
	question := sources.Probe{
		After: r.mark, IDs: slices.AppendSeq(r.requeued, maps.Keys(r.holes)), Parents: r.parents, Limits: limited,
		// Where pools compete, what the others have taken since is struck off before it is offered.
		Processing: began.Sub(r.lostAt) < contention,
	}
	r.requeued, r.parents, r.wantProbe = nil, nil, false
	r.mu.Unlock()
	r.nextProbe = began.Add(r.probeInterval())

	var news sources.News
	var lastID uint64
	err := query(ctx, r.patience(), func(ctx context.Context) (err error) {
		news, err = r.store.Probe(ctx, r.settings.Queues, question)
		if err == nil && news.Overflow {
			lastID, err = r.store.LastID(ctx)
		}
		return err
	})
	if err != nil {
		return err
	}
	// A slow answer must still leave time for the other reads.
	r.nextProbe = slices.MaxFunc([]time.Time{r.nextProbe, time.Now().Add(time.Since(began))}, time.Time.Compare)

	r.mu.Lock()
	defer r.mu.Unlock()
	r.advanceMark(news.Seen, began)
	r.noteAll(news.Claimable, began)
	if lastID > r.mark {
		for _, l := range r.lanes {
			for _, s := range l.streams {
				if !s.more {
					s.cursor, s.more = r.mark, true
				}
			}
		}
		r.mark = lastID
	}
	others := slices.DeleteFunc(news.Processing, func(c jobs.Candidate) bool {
		t := r.taken[c.ID]
		return t.holders > 0 || t.ended.After(began)
	})
	r.gate.SetOthers(others, limited)
	running := make(map[uint64]bool, len(others))
	for _, c := range others {
		running[c.ID] = true
	}
	if len(running) > 0 {
		for _, l := range r.lanes {
			l.entries = slices.DeleteFunc(l.entries, func(e entry) bool { return running[e.ID] })
		}
	}
	return nil
}

func (r *reader) advanceMark(seen []uint64, now time.Time) {
	slices.Sort(seen)
	for _, id := range seen {
		delete(r.holes, id)
		for hole := id - 1; id > r.mark && hole > r.mark && len(r.holes) < maxHoles; hole-- {
			r.holes[hole] = now
		}
		r.mark = max(r.mark, id)
	}
}

func (r *reader) noteAll(byQueue [][]jobs.Candidate, began time.Time) {
	touched := map[*stream]bool{}
	for position, found := range byQueue {
		for _, c := range found {
			s := r.lanes[position*levels+sources.TopLevel-sources.Level(&c)].streams[0].route(&entry{Candidate: c})
			if !s.willRead(c.ID) {
				r.note(s, c, began)
				touched[s] = true
			}
		}
	}
	for s := range touched {
		s.trim(2 * r.page)
	}
}
