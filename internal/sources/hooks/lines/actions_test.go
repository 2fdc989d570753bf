package lines

import (
	"testing"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/sources/hooks/actions"
	"github.com/queuety-pool/queuety-pool/internal/sources/names"
)

func TestCostlyLineIsReadForATwentiethOfTheTimeFromTheStart(t *testing.T) {
	const took, poll, length = 200 * time.Millisecond, 150 * time.Millisecond, 20 * time.Second
	var pages actionPages
	began, reads := time.Now(), 0
	for now := began; now.Sub(began) < length; now = now.Add(poll) {
		if pages.hasRested(now, restPerRead) {
			pages.noteFullRead(now, took, 0)
			reads++
		}
	}
	if reads != 5 {
		t.Errorf("it was read %d times in %s, want 5", reads, length)
	}
}

func TestFirstReadInASlowSpellIsRepeatedWithinFiveSeconds(t *testing.T) {
	var pages actionPages
	began := time.Now()
	pages.noteFullRead(began, 4*time.Second, 0)
	if !pages.hasRested(began.Add(5*time.Second), restPerRead) {
		t.Error("it still rests")
	}
}

func TestSlowLineIsReadFromItsFirstActionUnlessOneHasComeBack(t *testing.T) {
	onRig(t, 1, nil, func(r *rig) {
		l := r.lineOf(names.Actions, "hook", "")
		l.noteFullRead(time.Now(), 4*slowRead, 0)
		l.noteFirst([]actions.Action{{ID: 8, Priority: 10}, {ID: 9, Priority: 5, Attempts: 1}})
		l.last = &actions.Action{ID: 10}
		lastRead := func() actions.Since {
			p := &poll{began: time.Now()}
			p.anyDue.Valid = true
			reads := (&reader{Lines: r.Lines}).readsFor(p, l, 0)
			return reads[len(reads)-1]
		}
		time.Sleep(slowRead)
		if from := lastRead().From; from == nil || from.ID != 9 {
			t.Errorf("a line that runs low is read from %+v", from)
		}
		l.givenBackAt = time.Now()
		if since := lastRead(); since != (actions.Since{}) {
			t.Errorf("after an action has come back, it is read with %+v", since)
		}
		l.givenBackAt = time.Time{}
		time.Sleep(restPerRead * 4 * slowRead)
		if since := lastRead(); since != (actions.Since{}) {
			t.Errorf("after its rest, it is read with %+v", since)
		}
	})
}
