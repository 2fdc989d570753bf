package worker

import (
	"time"

	"github.com/queuety-pool/queuety-pool/internal/database/dberr"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/wire"
	"github.com/queuety-pool/queuety-pool/store"
)

// commit outlasts the database: it holds a result, or a commit in doubt, until the step goes through
// or it is of no use to wait.
func (c *child) commit(step store.Step, report *wire.Report) (progress store.Committed, began time.Time, err error) {
	handsOver := step.Result != nil && step.Result.HandOver != 0
	since := time.Now()
	for failures := 0; ; failures++ {
		// The first failure may be a connection that was closed long ago. After the second, the offer
		// goes back, lest one bad row keep the result from being written.
		if len(step.Offer) > 0 && (failures > 1 || handsOver || c.stopped() || !c.mayClaim()) {
			step.Offer, report.Declined = nil, true
		}
		if len(step.Offer) == 0 && step.Result == nil && !c.holder.Session.InDoubt() {
			c.pauseAfter(err) // or the job would be offered again at once
			return store.Committed{}, began, nil
		}
		began = time.Now()
		if progress, err = c.holder.Session.Advance(step); err == nil {
			return progress, began, nil
		}
		c.complain(err)
		if len(step.Offer) == 0 && c.givesUp(err, since) {
			return progress, began, err
		}
		if failures > 0 && step.Result != nil {
			_ = c.holder.Session.Renew() // the job's row may be locked for long while the database is well
			c.beat(0)
		}
		time.Sleep(min(time.Duration(failures)*10*time.Millisecond, c.holder.Lease.Renew()/4))
	}
}

func (c *child) pauseAfter(err error) {
	switch {
	case dberr.Permanent(err):
		time.Sleep(c.holder.Lease.Renew())
	case err != nil:
		time.Sleep(c.holder.Lease.Renew() / 4)
	}
}

// givesUp leaves to the parent a write that waiting will not mend, so that it holds no worker. Any
// other is given up only once it has failed for a whole lease since the child was told to stop. Time
// behind a lock does not count: a dump ends by itself, and nobody can take the claim before that.
func (c *child) givesUp(err error, failingSince time.Time) bool {
	if c.stopped() && (c.waitingSince.IsZero() || dberr.Locked(err)) {
		c.waitingSince = time.Now()
	}
	lease := time.Duration(c.holder.Lease)
	outOfTime := c.stopped() && time.Since(c.waitingSince) > lease && time.Since(failingSince) > lease
	return outOfTime || dberr.Permanent(err)
}

func (c *child) beat(used time.Duration) { c.send(wire.Up{Beat: &wire.Beat{Age: used}}) }

func (c *child) complain(err error) {
	c.send(wire.Up{Beat: &wire.Beat{Error: jobs.CleanText(err.Error(), jobs.MaxErrorText), Permanent: dberr.Permanent(err)}})
}
