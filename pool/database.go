package pool

import (
	"errors"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/model"
	"github.com/queuety-pool/queuety-pool/internal/wire"
)

// complainEvery paces the log while every worker meets the same error again and again.
const complainEvery = 5 * time.Second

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
func (p *Pool) trouble() model.Trouble {
	trouble, _ := p.config.Database.Trouble()
	refusal := p.jobs.Refusal()
	switch {
	case trouble.Permanent:
	case refusal != nil:
		return model.Trouble{Why: "the database refuses the pool's statements: " + refusal.Error(), Permanent: true, StopsClaims: true}
	case p.jobs.Contact().IsZero():
		return model.Trouble{Why: "the database does not answer", StopsClaims: true}
	}
	return trouble
}

func (p *Pool) onDatabaseError(now time.Time, c *child, beat *wire.Beat) {
	p.config.Observer.DatabaseError()
	p.config.Database.Failed(beat.Error, beat.Permanent)
	if !beat.Permanent && now.Sub(p.complainedAt) > complainEvery {
		p.complainedAt = now
		p.config.Log(model.Warn, "a worker's transaction failed and is being tried again", "pid", c.process.pid(), "error", beat.Error)
	}
}

// giveUpOnRefusal ends a run that would otherwise try the same jobs for good, since it lasts until none can start.
func (p *Pool) giveUpOnRefusal(now time.Time) {
	if trouble := p.trouble(); trouble.Permanent {
		p.failure = errors.New(trouble.Why)
		p.beginDrain(now, true)
	}
}
