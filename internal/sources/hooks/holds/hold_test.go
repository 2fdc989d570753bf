package holds

import (
	"testing"
	"time"
)

const job, other = 7, 8

// story is a hold on two jobs, which were stored in the second before it began.
type story struct {
	*Hold
	t *testing.T
}

func begin(t *testing.T) story {
	arrival := Arrival{Since: time.Now().Add(-time.Second), Marks: map[uint64]Mark{job: "job", other: "other"}, MarkOfAll: "all"}
	return story{NewWatch(Config{}).Begin(arrival), t}
}

func (s story) at(seconds int) time.Time { return s.began.Add(time.Duration(seconds) * time.Second) }

// look gives the hold only those of the held marks that it asks for.
func (s story) look(seconds int, list connections, held map[Mark]uint64) {
	list.at = s.at(seconds)
	awaited, holders := s.stillAwaited(list), map[Mark]uint64{}
	for _, mark := range s.marksToRead(awaited) {
		holders[mark] = held[mark]
	}
	s.update(list.at, awaited, holders)
}

func (s story) expect(seconds int, id uint64, want State) {
	s.t.Helper()
	if got := s.Of(s.at(seconds), id); got != want {
		s.t.Errorf("job %d after %d s: got %+v, want %+v", id, seconds, got, want)
	}
}

func (s story) open(id uint64, activeAt, knownSince int) connections {
	return connections{requests: map[uint64]request{id: {s.at(activeAt), s.at(knownSince)}}}
}

func TestJobWaitsForTheRequestsThatWereActiveAndForNoLaterOne(t *testing.T) {
	s := begin(t)
	s.look(0, s.open(1, 0, 0), nil)
	s.look(20, s.open(1, 0, 0), nil)
	s.expect(20, job, State{})
	s.look(21, s.open(2, 21, 21), nil)
	s.expect(21, job, State{FreeSince: s.at(21)})
}

func TestJobDoesNotWaitForAConnectionThatWasIdle(t *testing.T) {
	s := begin(t)
	s.look(0, s.open(1, -10, -10), nil)
	s.expect(0, job, State{FreeSince: s.at(0)})
}

func TestJobWaitsAMinuteAtMost(t *testing.T) {
	s := begin(t)
	s.look(0, s.open(1, 0, 0), map[Mark]uint64{"other": 5})
	s.expect(59, job, State{})
	s.expect(60, job, State{FreeSince: s.at(60)})
	s.expect(60, other, State{FreeSince: s.at(60)})
}

func TestJobWaitsAFewSecondsForWhatCannotBeSeenToEnd(t *testing.T) {
	s := begin(t)
	for _, list := range []connections{{isBlind: true}, s.open(1, 0, -3600)} {
		s = begin(t)
		s.look(0, list, nil)
		s.look(2, list, nil)
		s.expect(2, job, State{})
		s.look(3, list, nil)
		s.expect(3, job, State{FreeSince: s.at(3)})
	}
}

func TestMarkedJobWaitsForItsOwnConnectionAlone(t *testing.T) {
	s := begin(t)
	s.look(0, s.open(1, 0, 0), map[Mark]uint64{"job": 5})
	s.expect(0, job, State{StoredBy: 5})
	s.look(1, s.open(1, 0, 0), nil)
	s.expect(1, job, State{FreeSince: s.at(1)})
	s.expect(1, other, State{})
}

func TestMarkThatIsTakenAfterTheFirstLookCounts(t *testing.T) {
	s := begin(t)
	s.look(0, s.open(5, 0, 0), nil)
	s.look(1, connections{}, map[Mark]uint64{"job": 5})
	s.expect(1, job, State{StoredBy: 5})
	s.expect(1, other, State{FreeSince: s.at(1)})
}

func TestMarkOfAllHoldsEveryJob(t *testing.T) {
	s := begin(t)
	s.look(0, connections{}, map[Mark]uint64{"all": 5})
	s.expect(0, job, State{})
	s.look(1, connections{}, nil)
	s.expect(1, job, State{FreeSince: s.at(1)})
}

func TestWatchLooksOftenOnlyOnceAHeldJobIsDue(t *testing.T) {
	s := begin(t)
	<-s.watch.wake
	s.look(0, s.open(1, 0, 0), nil)
	if wait := s.watch.closeHolds(s.at(0)); wait != distantLook {
		t.Errorf("with no job due, the next look comes after %s", wait)
	}
	s.expect(0, job, State{})
	if wait := s.watch.closeHolds(s.at(0)); wait != quickestLook || len(s.watch.wake) != 1 {
		t.Errorf("with a job due, the next look comes after %s, and the watch has been woken %d times", wait, len(s.watch.wake))
	}
}
