package pool

import (
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/source"
	"github.com/queuety-pool/queuety-pool/internal/wire"
)

// child is what the loop knows of one child.
type child struct {
	process process
	owner   uint64 // the key of its claim
	state   childState
	// reason is set once it is retiring, and says why.
	reason exitReason
	// replaceFor is set on a child that serves only until its replacement is ready, and will be its reason.
	replaceFor exitReason
	bootError  string
	// metMaintenance says that bootError is only about an update of the site.
	metMaintenance bool
	// renewing says that it is replacing its PHP process, or will once it has settled its job. It gets no offer meanwhile.
	renewing bool
	// hasUpdated says that its PHP process has had a job that installs updates, and is yet to run its shutdown hooks.
	hasUpdated bool

	// offer is set while it is claiming or switching, and job while it is running, settling or switching.
	offer     *source.Offer
	offeredAt time.Time
	job       *currentJob
	// boot is that of its last offer, or of the source that it was started for.
	boot string
	// connection is that of its last wire.Done.
	connection uint64
	// residents is what it has last said of them.
	residents wire.ResidentNews
	// lastSite is that of its last offer, in a network.
	lastSite *wire.Site

	jobsRun, quota int
	logContext     string // the last that it was sent
	// fresh is what it said when it became ready, and memory what its jobs have left it using.
	fresh  wire.Ready
	memory wire.Memory

	spawnedAt, readyAt time.Time
	// heardAt is its last sign of life. For a running job, that is the last renewal of the lease.
	heardAt time.Time
}

// currentJob is a job that a child has claimed and not yet settled.
type currentJob struct {
	jobs.Candidate
	offer     *source.Offer
	startedAt time.Time
	// sizeBefore is the size of the child with its descendants before the job.
	sizeBefore int64
	// end is set once the job is being cut short, and says what to record for it.
	end *wire.End
	// hasBundle says that other jobs were claimed with it and are not settled yet, and isUnknown that any of them may be the one that runs.
	hasBundle, isUnknown bool
}

// process is a child's process. Tests put a fake in its place.
type process interface {
	pid() int
	send(wire.Down)
	terminate()
	kill()
}

func (c *child) booting() bool { return c.state == booting }
func (c *child) idle() bool    { return c.state == idle }
func (c *child) running() bool { return c.state == running }

// site is the one that it works on. It claims nothing on the next before it has reported the end of its job.
func (c *child) site() jobs.Site {
	if c.job != nil {
		return c.job.offer.Site.Name()
	}
	return c.lastSite.Name()
}

// jobRef is for a child that has a job.
func (c *child) jobRef() jobs.SiteRef { return jobs.SiteRef{SiteID: c.site().ID, Ref: c.job.Ref()} }

// free says that it does nothing at all.
func (c *child) free() bool { return c.idle() && !c.renewing }

// working says that the site's code runs in it, or may be about to: for a job, or as its PHP process exits.
func (c *child) working() bool { return c.takesPlace() || (c.renewing && !c.retiring()) }

// busy says that it may hold a claim.
func (c *child) busy() bool { return c.takesPlace() || c.state == settling }

// takesPlace says that it counts towards the most jobs at once: a handler runs in it, or may be about to.
func (c *child) takesPlace() bool {
	return c.state == claiming || c.state == running || c.state == switching
}

// retiring says that it gets no more offers, and will exit.
func (c *child) retiring() bool { return c.reason != "" }

// serving says that it is ready, and not retiring.
func (c *child) serving() bool { return !c.booting() && !c.retiring() }

// beingCutShort says that its job has been ordered ended, or abandoned.
func (c *child) beingCutShort() bool { return c.job != nil && c.job.end != nil }

// retire offers the child nothing more. The first reason stands.
func (c *child) retire(now time.Time, reason exitReason) {
	if c.retiring() {
		return
	}
	c.reason = reason
	if c.booting() {
		c.move(letGo)
		c.process.kill()
	}
	c.stopIfRetired(now)
}

// stopIfRetired stops a retiring child once it has settled its job. It is not told before, since a
// child that has been told gives up on a database that stays away.
func (c *child) stopIfRetired(now time.Time) {
	if c.retiring() && c.idle() {
		c.move(letGo)
		c.heardAt = now
		c.tellToStop()
	}
}

func (c *child) tellToStop() {
	c.process.send(wire.Down{Stop: true})
	c.process.terminate()
}

// endJob orders the running job ended: as a failure, or with nil, with its attempt refunded.
func (c *child) endJob(failure *jobs.Failure) {
	if !c.running() || c.beingCutShort() {
		return
	}
	c.job.end = &wire.End{SiteID: c.site().ID, Source: c.job.Source, JobID: c.job.ID, Failure: failure}
	if c.job.isUnknown {
		c.job.end.JobID = 0
	}
	c.process.send(wire.Down{End: c.job.end})
}
