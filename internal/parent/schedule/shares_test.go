package schedule

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"
)

func granted(shares []*Share) string {
	var each []int
	for _, s := range shares {
		each = append(each, s.Granted)
	}
	return fmt.Sprint(each)
}

func TestDealKeepsSpareWorkersForSitesThatHaveNone(t *testing.T) {
	now, shares := time.Now(), []*Share{{Wants: 100}, {}, {}}
	for i, want := range []string{"[6 0 0]", "[6 1 0]", "[6 1 1]"} {
		shares[i].Wants = max(shares[i].Wants, 1)
		if Deal(now, shares, 8, 2); granted(shares) != want {
			t.Fatalf("got %s, want %s", granted(shares), want)
		}
	}
}

func TestDealGivesAWorkerAwayOnlyOnceItsJobHasEnded(t *testing.T) {
	now := time.Now()
	busy, waiting := &Share{Wants: 9}, &Share{}
	shares := []*Share{busy, waiting}
	Deal(now, shares, 1, 0)
	busy.Using, waiting.Wants, waiting.WaitingSince = 1, 1, now
	for _, step := range []struct {
		after time.Duration
		using int
		want  string
	}{{time.Second, 1, "[1 0]"}, {poolStint, 1, "[0 0]"}, {poolStint + time.Second, 0, "[0 1]"}} {
		busy.Using = step.using
		if Deal(now.Add(step.after), shares, 1, 0); granted(shares) != step.want {
			t.Fatalf("after %s: got %s, want %s", step.after, granted(shares), step.want)
		}
	}
}

func TestDealStaysWithinTheWorkersAndStarvesNoSite(t *testing.T) {
	const workers, sites, seconds = 4, 30, 2000
	random, now := rand.New(rand.NewPCG(1, 2)), time.Now()
	var shares []*Share
	for range sites {
		shares = append(shares, &Share{Standing: Standing{WaitingSince: now}, Wants: 1 + random.IntN(5)})
	}
	lastRan := make([]int, sites)
	for second := range seconds {
		Deal(now.Add(time.Duration(second)*time.Second), shares, workers, 1)
		held := 0
		for i, s := range shares {
			held += s.Held()
			if jobsEnd := random.IntN(2) == 0; jobsEnd || s.Granted > s.Using {
				s.Using = s.Granted
			}
			if s.Using > 0 {
				lastRan[i] = second
			}
			if second-lastRan[i] > 150 {
				t.Fatalf("site %d has had no worker from second %d to %d", i, lastRan[i], second)
			}
		}
		if held > workers {
			t.Fatalf("%d workers are held in second %d", held, second)
		}
	}
}
