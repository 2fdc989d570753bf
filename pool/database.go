package pool

import (
	"errors"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/parent/supervision"
	"github.com/queuety-pool/queuety-pool/internal/wire"
)

// complainEvery paces the log while every worker meets the same error again and again.
const complainEvery = 5 * time.Second

// failingClaims is a run of offers that workers could not claim for an error, with no other between them.
// A rehearsal writes no row, and so does not meet a full disk.
type failingClaims struct {
	first, last time.Time
	why         string
}

// failuresAreAStreak is how long claims must have been failing for that to be more than a lost connection.
const failuresAreAStreak = time.Second

func (f *failingClaims) note(now time.Time, why string, memory time.Duration) {
	if now.Sub(f.last) > memory {
		f.first = now
	}
	f.last, f.why = now, why
}

func (f *failingClaims) goOn(now time.Time, memory time.Duration) bool {
	return f.last.Sub(f.first) >= failuresAreAStreak && now.Sub(f.last) <= memory
}

// failureMemory is longer than a claim can take to fail.
func (p *Pool) failureMemory() time.Duration { return p.lease.Patience() + p.lease.Renew() }

// contact is since when the database has taken reads and writes without a break, or zero if it does not now.
func (p *Pool) contact() time.Time {
	reads := p.jobs.Contact()
	trouble, writes := p.config.Database.Trouble()
	switch {
	case reads.IsZero() || trouble.StopsClaims:
		return time.Time{}
	case writes.After(reads):
		return writes
	}
	return reads
}

// trouble is why jobs cannot be found or claimed, if they cannot.
func (p *Pool) trouble() supervision.Trouble {
	trouble, _ := p.config.Database.Trouble()
	refusal := p.jobs.Refusal()
	switch {
	case trouble.Permanent:
	case refusal != nil:
		return supervision.Trouble{Why: "the database refuses the pool's statements: " + refusal.Error(), Permanent: true, StopsClaims: true}
	case p.jobs.Contact().IsZero():
		return supervision.Trouble{Why: "the database does not answer", StopsClaims: true}
	}
	return trouble
}

func (p *Pool) onDatabaseError(now time.Time, c *child, beat *wire.Beat) {
	p.config.Observer.DatabaseError()
	p.config.Database.Failed(beat.Error, beat.Permanent)
	if c.offer != nil && c.job == nil {
		p.failingClaims.note(now, beat.Error, p.failureMemory())
	}
	if !beat.Permanent && now.Sub(p.complainedAt) > complainEvery {
		p.complainedAt = now
		p.config.Log.Warn("a worker's transaction failed and is being tried again", "pid", c.process.pid(), "error", beat.Error)
	}
}

// giveUpOnRefusal ends a run that would otherwise try the same jobs for good, since it lasts until none can start.
func (p *Pool) giveUpOnRefusal(now time.Time) {
	if trouble := p.trouble(); trouble.Permanent {
		p.failure = errors.New(trouble.Why)
		p.beginDrain(now, true)
	}
}
