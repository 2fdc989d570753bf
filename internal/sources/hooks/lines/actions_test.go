package lines

import (
	"testing"
	"time"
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
