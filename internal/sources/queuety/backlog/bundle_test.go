package backlog

import (
	"fmt"
	"testing"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/source"
	"github.com/queuety-pool/queuety-pool/internal/sources/names"
)

func (r *rig) hasSeen(count int, outcome jobs.Outcome, took time.Duration) {
	for range count {
		r.Follow(time.Now(), &jobs.Finished{Job: jobs.Candidate{Source: names.Queuety, Handler: "send"}, Outcome: outcome, Working: took}, false)
	}
}

func TestBundleIsAsLargeAsTheHandlerAndTheBacklogAllow(t *testing.T) {
	for name, test := range map[string]struct {
		waiting, completed, givenBack int
		took                          time.Duration
		size                          int
	}{
		"quick jobs":                  {1000, 50, 0, time.Millisecond, 8},
		"an unknown handler":          {1000, 0, 0, 0, 1},
		"one that is little known":    {1000, 3, 0, time.Millisecond, 3},
		"jobs that fill the time":     {1000, 50, 0, 9 * time.Millisecond, 4},
		"slow jobs":                   {1000, 50, 0, 11 * time.Millisecond, 1},
		"one bundle was given back":   {1000, 50, 7, time.Millisecond, 8},
		"two were":                    {1000, 50, 14, time.Millisecond, 1},
		"three jobs for each worker":  {18, 50, 0, time.Millisecond, 3},
		"not two jobs for each child": {11, 50, 0, time.Millisecond, 1},
	} {
		t.Run(name, func(t *testing.T) {
			onRig(t, func(rows *table) { rows.add(test.waiting, row{}) }, func(r *rig) {
				r.hasSeen(test.completed, jobs.Completed, test.took)
				r.hasSeen(test.givenBack, jobs.Unstarted, 0)
				if size := 1 + len(r.take(time.Second).Bundler.AddFollowers(8)); size != test.size {
					r.Fatalf("the bundle has %d jobs, want %d", size, test.size)
				}
			})
		})
	}
}

func TestFollowersThatAreNotClaimedReturnToTheirPlaces(t *testing.T) {
	claimed := func(id uint64) source.Event {
		return source.Claimed{Job: jobs.Candidate{ID: id, Queue: "first", Handler: "send"}}
	}
	for name, test := range map[string]struct {
		bundled, gone []uint64
		events        []source.Event
		next          string
	}{
		"all are claimed":              {[]uint64{1, 2, 3, 4}, nil, []source.Event{claimed(1)}, "[5 6 7]"},
		"the third must go alone":      {[]uint64{1, 2}, nil, []source.Event{claimed(1)}, "[3 4 5]"},
		"the first and third are gone": {nil, []uint64{3}, []source.Event{claimed(2)}, "[4 5 6]"},
		"the child declines":           {nil, nil, []source.Event{source.Declined{}}, "[2 3 4]"},
		"the child is slow, then dies": {nil, nil, []source.Event{source.Overdue{}, source.Withdrawn{}}, "[1 2 3]"},
	} {
		t.Run(name, func(t *testing.T) {
			onRig(t, func(rows *table) { rows.add(100, row{}) }, func(r *rig) {
				r.hasSeen(50, jobs.Completed, time.Millisecond)
				offer := r.take(time.Second)
				offer.Bundler.AddFollowers(4)
				offer.Bundler.SortFollowers(time.Now(), test.bundled, test.gone)
				for _, event := range test.events {
					r.Resolve(time.Now(), offer, event)
				}
				if next := fmt.Sprint([]uint64{r.take(0).IDs[0], r.take(0).IDs[0], r.take(0).IDs[0]}); next != test.next {
					r.Fatalf("the next jobs are %s, want %s", next, test.next)
				}
			})
		})
	}
}

func TestBundleLeavesAShareForEachChildOfAPoolThatWasScaled(t *testing.T) {
	onRig(t, func(rows *table) { rows.add(60, row{}) }, func(r *rig) {
		r.hasSeen(50, jobs.Completed, time.Millisecond)
		r.SetMaxChildren(20)
		if size := 1 + len(r.take(time.Second).Bundler.AddFollowers(8)); size != 3 {
			r.Fatalf("the bundle has %d jobs, want 3", size)
		}
	})
}
