package hooks

import (
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/php"
	"github.com/queuety-pool/queuety-pool/internal/source"
	"github.com/queuety-pool/queuety-pool/internal/sources/hooks/hookjob"
	"github.com/queuety-pool/queuety-pool/internal/sources/hooks/wordpress"
	"github.com/queuety-pool/queuety-pool/internal/wire"
)

// This file gets a child a PHP process that is fit for an action or an event.

func (w *childWork) PHPUse() source.PHPUse {
	return source.PHPUse{Adapter: wordpress.Adapter, IsFirst: Driver{}.Sources().Has(w.child.Start.First)}
}

func (w *childWork) Prepare(offer *wire.Offer) (isReady bool) {
	site, began, storedBy := w.site, time.Now(), termsOf(offer).StoredBy
	switch {
	case w.hasProcessFor(offer):
	case storedBy == 0:
		site.Replace()
	default:
		if storedBy == w.usableConnection() {
			site.Spoil("a job that it has stored needs a process of its own")
		}
		return false // the job is offered again once that process has ended
	}
	if isUnfit := !w.tryProcess(offer, began); isUnfit && !site.HasLostSite() {
		site.Spoil("it lacks a connection, or the next job's callback")
		if storedBy != 0 {
			return false
		}
		site.Outdate()
		site.Replace()
		w.describe(offer.Handler)
	}
	process := site.Current()
	if process == nil {
		return false
	}
	if process.Boot.Began.After(began) {
		w.boot = process.Boot.Unhindered
	}
	if w.child.Start.Network && !w.siteAllows(offer, process) {
		return false
	}
	if needsOpenQueue(offer) && !w.queueIsOpen() {
		return w.openQueue()
	}
	return true
}

// tryProcess reports whether the process will do, or a newer one could do no better. The job was there at that time.
func (w *childWork) tryProcess(offer *wire.Offer, jobWasThereAt time.Time) bool {
	process := w.site.Current()
	hasCallback := w.describe(offer.Handler) || isSweep(offer)
	if w.site.Current() == nil {
		return false // it has lost its connection
	}
	// The job's plugin may have been activated since the process booted.
	mayBeBehind := process.Boot.Began.Before(jobWasThereAt)
	isAltered := process.Condition().Altered != "" && w.site.Renews()
	isAsGoodAsNew := hasCallback && !isAltered
	return isAsGoodAsNew || !mayBeBehind
}

// MayFollow reports whether a job of the offer could start at once.
func (w *childWork) MayFollow(last *source.Ran, offer *wire.Offer) bool {
	if last.Result.Outcome == jobs.Unstarted || !w.hasProcessFor(offer) || !w.state().withCallback[offer.Handler] {
		return false
	}
	return !needsOpenQueue(offer) || w.queueIsOpen()
}

func (w *childWork) MayClaim() bool { return w.site.Current() != nil }

func (w *childWork) MayRun(*jobs.Job) bool {
	w.process = w.site.Current()
	return w.process != nil
}

// hasProcessFor reports whether the current process sees all that was saved with the offer's jobs, and is fit for one more.
func (w *childWork) hasProcessFor(offer *wire.Offer) bool {
	terms := termsOf(offer)
	w.site.OutdateBefore(terms.BootedAfter.Time())
	wouldHoldUpEvents := w.site.Renews() && w.state().hasTurn && terms.AloneFor == 0
	if wouldHoldUpEvents || w.site.MustReplace(offer.Source, offer.Handler) {
		return false
	}
	return terms.StoredBy == 0 || terms.StoredBy == w.usableConnection()
}

// usableConnection is that of wire.Done.
func (w *childWork) usableConnection() uint64 {
	process := w.site.Current()
	if process == nil || w.site.IsDue() {
		return 0
	}
	return process.Condition().Connection
}

func isSweep(offer *wire.Offer) bool { return offer.IDs[0] == hookjob.SweepID }

// needsOpenQueue is false for a sweep, in which Action Scheduler's runner opens it.
func needsOpenQueue(offer *wire.Offer) bool { return termsOf(offer).Store != nil }

// siteAllows reports whether a network's site, as the process has found it, lets the offered job run. The parent boots no
// site just for an event, so this is how it learns that a plugin keeps or runs the site's jobs in a way of its own.
func (w *childWork) siteAllows(offer *wire.Offer, process *php.Process) bool {
	findings, err := wordpress.FindingsOf(process)
	if err != nil || isSweep(offer) {
		return true
	}
	hidden := findings.Hidden()
	if len(hidden) > 0 {
		w.child.Send(wire.Up{Site: &wire.SiteNews{ID: w.child.Site.ID, Hidden: hidden}})
	}
	return !hidden.Has(offer.Source)
}
