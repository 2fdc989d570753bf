package child

import (
	"cmp"
	"errors"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/source"
	"github.com/queuety-pool/queuety-pool/internal/wire"
)

// work is one driver's part of the child, with what is optional looked up once.
type work struct {
	source.Work
	source.Preparer
	// php is nil if its jobs run none of the site's code.
	php source.PHPUser
}

// alwaysReady is the Preparer of a Work that has none.
type alwaysReady struct{}

func (alwaysReady) Prepare(*wire.Offer) bool                { return true }
func (alwaysReady) MayFollow(*source.Ran, *wire.Offer) bool { return true }
func (alwaysReady) MayClaim() bool                          { return true }
func (alwaysReady) MayRun(*jobs.Job) bool                   { return true }

// openWorks turns to the one whose jobs are likely to come first.
func (c *child) openWorks(drivers []source.Driver) error {
	var first *work
	for _, driver := range drivers {
		opened, err := driver.OpenWork(&c.Child)
		if err != nil {
			return err
		}
		if opened == nil {
			continue
		}
		w := &work{Work: opened, Preparer: alwaysReady{}}
		if preparer, prepares := opened.(source.Preparer); prepares {
			w.Preparer = preparer
		}
		if user, usesPHP := opened.(source.PHPUser); usesPHP && c.hasSite() {
			w.php, c.phpWorks = user, append(c.phpWorks, w)
			if first == nil || user.PHPUse().IsFirst {
				first = w
			}
		}
		if user, hasResidents := opened.(source.ResidentUser); hasResidents && len(c.Start.Residents.Names) > 0 {
			c.residents = append(c.residents, user.Residents())
		}
		c.works = append(c.works, w)
		for _, name := range driver.Sources() {
			c.workOf[name] = w
		}
	}
	if len(c.works) == 0 {
		return errors.New("the worker program has none of the pool's sources")
	}
	c.turnTo(cmp.Or(first, c.works[0]))
	return nil
}

// turnTo lets the connection of the work in use rest, and has the next processes boot for the new one.
func (c *child) turnTo(next *work) {
	if c.work != nil && c.work != next {
		_ = c.work.Rest()
	}
	c.work = next
	if next.php != nil {
		c.phpWork = next
		c.PHP.Use(next.php.PHPUse().Adapter)
	}
}

// restIfQuietSince finds out, without a complaint, whether the server has dropped our connection while we waited for PHP.
func (c *child) restIfQuietSince(then time.Time) {
	if time.Since(then) > c.Lease.NetworkTimeout()/2 && !c.parent.stopped() {
		_ = c.work.Rest()
	}
}

func (c *child) disconnect() {
	for _, w := range c.works {
		w.Close()
	}
}
