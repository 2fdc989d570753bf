package pool

import (
	"slices"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/parent/admission"
	"github.com/queuety-pool/queuety-pool/internal/parent/backlog"
	"github.com/queuety-pool/queuety-pool/internal/parent/supervision"
	"github.com/queuety-pool/queuety-pool/internal/wire"
)

// fakeJobs is a queue that knows which of its jobs are out on offer.
type fakeJobs struct {
	pending []uint64
	open    map[*backlog.Offer]bool
	gate    *admission.Gate
	contact time.Time
}

func (f *fakeJobs) Take(time.Time) *backlog.Offer {
	if len(f.pending) == 0 || f.contact.IsZero() {
		return nil
	}
	offer := &backlog.Offer{Ticket: &admission.Ticket{Candidate: jobs.Candidate{ID: f.pending[0]}}, IDs: f.pending[:1:1]}
	f.pending, f.open[offer] = f.pending[1:], true
	return offer
}

func (f *fakeJobs) Answer(_ time.Time, offer *backlog.Offer, job *jobs.Candidate) {
	if job != nil {
		f.open[offer] = true
		f.pending = slices.DeleteFunc(slices.Clone(f.pending), func(id uint64) bool { return id == job.ID })
	}
}

func (f *fakeJobs) Close(_ time.Time, offer *backlog.Offer, putBack bool) {
	if f.open[offer] && putBack {
		f.pending = append(f.pending, offer.ID)
	}
	delete(f.open, offer)
}

func (f *fakeJobs) Startable(_ time.Time, limit int) (int, bool) {
	return max(min(len(f.pending), limit), 0), !f.contact.IsZero()
}

func (f *fakeJobs) Admission(tell func(*admission.Gate)) { tell(f.gate) }
func (f *fakeJobs) Contact() time.Time                   { return f.contact }
func (*fakeJobs) Refusal() error                         { return nil }
func (*fakeJobs) Vacate(*backlog.Offer)                  {}
func (*fakeJobs) Refused(time.Time, *jobs.Deferral)      {}
func (*fakeJobs) Follow(time.Time, *jobs.Finished, bool) {}
func (*fakeJobs) Exhausted(_, _ time.Time) bool          { return false }

// bystander stands in for all that the loop only tells things to.
type bystander struct{}

func (bystander) Finished(jobs.Finished)            {}
func (bystander) Deferred(jobs.Reason)              {}
func (bystander) Exited(string)                     {}
func (bystander) SpawnRefused(string)               {}
func (bystander) DatabaseError()                    {}
func (bystander) Settle(jobs.Death) *jobs.Finished  { return nil }
func (bystander) Learn([]string)                    {}
func (bystander) Abort()                            {}
func (bystander) Working() bool                     { return false }
func (bystander) EndRunner(int, *jobs.Failure) bool { return false }
func (bystander) Failed(string, bool)               {}
func (bystander) Trouble() (supervision.Trouble, time.Time) {
	return supervision.Trouble{}, time.Unix(1, 0)
}
func (bystander) Stop() {}

// fakeWorker speaks the child's side of the wire, one step at a time.
type fakeWorker struct {
	child                          *child
	offers                         []*wire.Offer
	ready, stopped, killed, ending bool
	job                            uint64
	returned                       bool
}

func (w *fakeWorker) pid() int   { return 0 }
func (w *fakeWorker) terminate() { w.stopped = true }
func (w *fakeWorker) kill()      { w.killed = true }

func (w *fakeWorker) send(message wire.Down) {
	if message.Offer != nil {
		w.offers = append(w.offers, message.Offer)
	}
	w.stopped, w.ending = w.stopped || message.Stop, w.ending || message.End != nil
}

func (w *fakeWorker) running() bool { return w.job != 0 && !w.returned }

// step returns what the worker says next, if anything, or that it exits.
func (w *fakeWorker) step(wins bool) (message *wire.Up, exits bool) {
	switch {
	case w.killed || w.stopped && w.job == 0:
		return nil, true
	case !w.ready:
		w.ready = true
		return &wire.Up{Ready: &wire.Ready{}}, false
	case w.running():
		w.returned = true
		return &wire.Up{Done: &wire.Done{}}, false
	case len(w.offers) == 0:
		return nil, false
	}
	offer, report := w.offers[0], &wire.Report{}
	if w.job != 0 {
		report.Finished = &jobs.Finished{Job: jobs.Candidate{ID: w.job}, Outcome: jobs.Completed}
	}
	w.offers, w.job, w.returned, w.ending = w.offers[1:], 0, false, false
	if report.Answered = len(offer.IDs) > 0; report.Answered && wins && !w.stopped {
		w.job, report.Claimed = offer.IDs[0], &jobs.Candidate{ID: offer.IDs[0]}
	}
	return &wire.Up{Report: report}, false
}
