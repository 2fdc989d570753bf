package notices

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/operator/attention"
)

const betweenLooks = 8 * time.Second

// trial keeps a book as its text, as the pools do, under a clock of its own.
type trial struct {
	*testing.T
	text []byte
	now  time.Time
	// isDown has deliveries fail, and isBlind has looks cover nothing.
	isDown, isBlind bool
}

func newTrial(t *testing.T) *trial {
	return &trial{T: t, now: time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)}
}

func (t *trial) edit(change func(time.Time, *book)) { t.text, _ = edited(t.text, t.now, change) }

// expect has looks find the concerns for that long, and checks what is delivered meanwhile.
func (t *trial) expect(want string, lasts time.Duration, concerns ...attention.Concern) {
	t.Helper()
	var delivered []string
	for end := t.now.Add(lasts); t.now.Before(end); t.now = t.now.Add(betweenLooks) {
		t.edit(func(now time.Time, b *book) {
			b.update(now, look{concerns, func(attention.Concern) bool { return !t.isBlind }, betweenLooks * 3 / 4})
			batch := b.take(now)
			if len(batch) > 0 && t.isDown {
				b.settle(now, nil)
			} else if len(batch) > 0 {
				b.settle(now, batch)
				for _, n := range batch {
					delivered = append(delivered, fmt.Sprint(n.State, " ", n.Kind, " ", n.Count))
				}
			}
		})
	}
	if got := strings.Join(delivered, ", "); got != want {
		t.Fatalf("by %s: got %q, want %q", t.now.Format(time.TimeOnly), got, want)
	}
}

func (t *trial) failures(count int64) attention.Concern {
	return attention.Concern{Kind: attention.Failed, Matter: "failed", Source: "actions", Handler: "mail", Count: count, Last: t.now}
}

var late = attention.Concern{Kind: attention.Late, Matter: "late", Count: 5}

func TestAFailureIsToldOnceAndThenCountedHourly(test *testing.T) {
	t := newTrial(test)
	t.expect("new failed 1", betweenLooks, t.failures(1))
	thousand := t.failures(1000)
	t.expect("", 59*time.Minute, thousand)
	t.expect("ongoing failed 1000", 3*time.Hour, thousand)
	t.expect("over failed 1000", time.Minute)
	t.expect("", 2*time.Hour)
	if string(t.text) != "{}" {
		t.Errorf("the book keeps %s", t.text)
	}
}

func TestAReceiverThatIsDownGetsEachNoticeOnceAfterwards(test *testing.T) {
	t := newTrial(test)
	failure := t.failures(1)
	t.isDown = true
	t.expect("", 10*time.Minute, failure, late)
	t.expect("", time.Minute, failure)
	t.isDown = false
	t.expect("new failed 1, new late 5, over late 5", longestPause+betweenLooks, failure)
	t.expect("", 10*time.Minute, failure)
}

func TestWhatOneLookCatchesInPassingIsNotTold(test *testing.T) {
	t := newTrial(test)
	t.expect("", betweenLooks, late)
	t.expect("", time.Minute)
	t.expect("new late 5", 2*betweenLooks, late)
	t.expect("", betweenLooks)
	t.expect("", time.Minute, late)
}

func TestAMatterThatComesAndGoesIsNotToldEachTime(test *testing.T) {
	t := newTrial(test)
	t.expect("new late 5", time.Minute, late)
	t.expect("over late 5", time.Minute)
	t.expect("new late 5", time.Minute, late)
	for range 20 {
		t.expect("", 5*time.Minute)
		t.expect("", time.Minute, late)
	}
	t.expect("over late 5", afterRelapse+time.Minute)
}

func TestAPoolThatCannotSeeAMatterDoesNotEndIt(test *testing.T) {
	t := newTrial(test)
	t.expect("new late 5", time.Minute, late)
	t.isBlind = true
	t.expect("", 24*time.Hour)
	t.expect("over late 5", 2*time.Hour)
}

func TestAMatterOfManySitesIsOneNotice(test *testing.T) {
	t := newTrial(test)
	first, second := t.failures(2), t.failures(3)
	first.SiteID, second.SiteID = 1, 2
	t.expect("new failed 5", time.Minute, first, second)
	t.expect("", time.Minute, second)
	t.expect("over failed 3", time.Minute)
}

func TestABatchOfAPoolThatDiesIsLeftToAnother(test *testing.T) {
	t := newTrial(test)
	failure := t.failures(1)
	t.edit(func(now time.Time, b *book) {
		b.update(now, look{concerns: []attention.Concern{failure}, covers: anyConcern})
		b.take(now)
	})
	t.expect("", sendingTime-betweenLooks, failure)
	t.expect("new failed 1", time.Minute, failure)
}
