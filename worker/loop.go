package worker

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/handlers/attempt"
	"github.com/queuety-pool/queuety-pool/internal/handlers/php"
	"github.com/queuety-pool/queuety-pool/internal/handlers/plugin"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/linux/proc"
	"github.com/queuety-pool/queuety-pool/internal/wire"
	"github.com/queuety-pool/queuety-pool/store"
)

// child is the loop of one worker: claim, run, settle.
type child struct {
	*link
	holder       attempt.Holder
	site         *php.Keeper // nil without a site
	config       *wire.Start
	handlers     Handlers
	meter        *proc.Meter
	memory       wire.Memory
	fresh        int64 // the resident size before any job
	classes      map[string]class
	context      string
	ceiling      int64     // of the last offer that had a job
	waitingSince time.Time // from when a child that is to stop counts its wait for the database
}

// ended is a job whose handler has returned and whose result is not yet written.
type ended struct {
	job      *jobs.Job
	result   jobs.Result
	since    time.Time // from when the time is this job's
	working  time.Duration
	deferral *jobs.Deferral
}

// bequest is the result for the parent to write in our place, or nil if it should work one out.
func (e *ended) bequest() *jobs.Result {
	if e.result.HandOver != 0 {
		return nil
	}
	return &e.result
}

func serve(l *link, handlers Handlers) error {
	c := &child{link: l, handlers: handlers, meter: proc.NewMeter(), classes: map[string]class{}}
	select {
	case c.config = <-l.start:
	case <-l.stopping.Done():
		return nil
	}
	if err := c.boot(); err != nil {
		l.send(wire.Up{BootFailed: jobs.CleanText(err.Error(), jobs.MaxErrorText)})
		return nil
	}
	defer c.holder.Session.Close()
	if c.site != nil {
		defer c.closeSite()
	}
	// If the parent has died, nobody else would end what jobs have left running.
	defer proc.KillStrays(0, false)
	for {
		offer := c.idle()
		if offer == nil {
			return nil
		}
		if err := c.work(offer); err != nil {
			return err
		}
	}
}

func (c *child) boot() error {
	queue, err := store.Open(c.config.Database)
	if err != nil {
		return err
	}
	c.holder = attempt.Holder{
		Lease: c.config.Database.Lease, Policy: c.config.Policy, Log: c.log,
		Alive: c.beat, Failed: c.complain, GivesUp: c.givesUp,
	}
	if c.holder.Session, err = queue.Session(c.config.Owner); err != nil {
		return err
	}
	if err := c.holder.Session.Rest(); err != nil {
		return fmt.Errorf("connect to the database: %w", err)
	}
	ready := &wire.Ready{Can: wire.OwnAbilities(), GoHandlers: slices.Collect(maps.Keys(c.handlers))}
	if c.config.Site != nil {
		c.site = &php.Keeper{Config: php.Config{Site: *c.config.Site, Adapter: plugin.Adapter, Log: c.log}}
		c.holder.Site = c.site
		runner, err := c.site.Process(c.stopping)
		if err != nil {
			c.holder.Session.Close()
			return err
		}
		ready.Resident, c.memory.PHP = runner.Resident(), runner.Heap()
	}
	c.fresh, _ = c.meter.Read()
	c.memory.Go = c.fresh
	ready.Resident, ready.Memory = ready.Resident+c.fresh, c.memory
	c.send(wire.Up{Ready: ready})
	return nil
}

// idle waits for an offer, and returns nil when the child should leave. It sends the database nothing
// but one statement, which keeps the server from dropping the quiet connection.
func (c *child) idle() *wire.Offer {
	var runnerExited <-chan struct{}
	if !c.runnerUsable() {
		return c.leave()
	} else if c.site != nil {
		runnerExited = c.site.Current().Exited()
	}
	if c.listener.Stop() {
		c.listener.Reset(0) // an idle child must hear of a job at once
	}
	rest := time.NewTimer(c.holder.Lease.Patience() / 2)
	defer rest.Stop()
	for {
		select {
		case <-c.stopping.Done():
			return nil
		case <-runnerExited:
			return c.leave()
		case <-rest.C:
			_ = c.holder.Session.Rest() // the next offer connects again
		case offer := <-c.offers:
			if len(offer.IDs) == 0 {
				continue
			}
			if !c.runnerAnswers() {
				return c.leave()
			}
			return offer
		}
	}
}

func (c *child) leave() *wire.Offer {
	c.send(wire.Up{Leaving: "runner_lost"})
	return nil
}

// work runs jobs for as long as each is followed at once by another.
func (c *child) work(offer *wire.Offer) error {
	var last *ended
	for {
		began := time.Now()
		if len(offer.IDs) > 0 {
			c.ceiling = offer.Ceiling
		}
		job, claimedAt, err := c.advance(last, offer)
		if job == nil {
			return err
		}
		if last != nil {
			began = time.Now() // the shared commit has been charged to the job that it settled
		}
		if last, err = c.run(job, claimedAt); err != nil {
			return err
		}
		last.since = began
		c.send(wire.Up{Done: &wire.Done{Memory: c.memory}})
		offer = c.nextOffer()
	}
}

// advance settles the last job and claims from the offer, and tells the parent what came of both.
func (c *child) advance(last *ended, offer *wire.Offer) (job *jobs.Job, claimedAt time.Time, err error) {
	if offer.Context != "" {
		c.context = offer.Context
	}
	report := &wire.Report{Answered: len(offer.IDs) > 0}
	step := store.Step{Offer: offer.IDs, Context: c.context, Budgets: c.config.Budgets, Inspect: c.inspect}
	if last != nil {
		step.Result = &last.result
	}
	progress, claimedAt, err := c.commit(step, report)
	if err != nil {
		if last != nil {
			c.send(wire.Up{Abandon: &wire.End{JobID: last.job.ID, Result: last.bequest(), Unwritten: true}})
		}
		return nil, claimedAt, fmt.Errorf("leaving with a claim in doubt or a result unwritten: %w", err)
	}
	if progress.Unlogged != nil {
		c.log.Error(attempt.Unlogged, "error", progress.Unlogged.Error())
	}
	if last != nil {
		finished := last.result.Account(last.job, progress.Recorded)
		finished.Working, finished.Waiting = last.working, max(time.Since(last.since)-last.working, 0)
		report.Finished = &finished
		if last.deferral != nil {
			c.send(wire.Up{Report: &wire.Report{Deferred: last.deferral}})
		}
	}
	if deferred := progress.Deferred; deferred != nil && deferred.Reason == jobs.Undescribed {
		c.send(wire.Up{Report: &wire.Report{Finished: report.Finished}})
		c.describe(deferred.Job.Handler)
		return c.advance(nil, &wire.Offer{IDs: []uint64{deferred.Job.ID}})
	}
	if report.Deferred = progress.Deferred; progress.Job != nil {
		report.Claimed, report.Declined = &progress.Job.Candidate, false
	}
	c.send(wire.Up{Report: report})
	return progress.Job, claimedAt, nil
}
