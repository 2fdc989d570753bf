package queuety

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/pace"
	"github.com/queuety-pool/queuety-pool/internal/source"
	"github.com/queuety-pool/queuety-pool/internal/sources/queuety/jobclaims"
	"github.com/queuety-pool/queuety-pool/internal/wire"
)

// heldBundle is quick jobs that have been claimed together. It ends in one of two ways. If every job that starts completes
// in time, one commit settles them all. Otherwise the job that is slow, fails or needs the database is singled out:
// a commit settles the others, and that job goes on as if it had been claimed alone.
type heldBundle struct {
	work  *childWork
	child *source.Child
	jobs  []*jobs.Job
	// isBroken says that none of the jobs may start.
	isBroken bool
	deadline *time.Timer

	// mu guards the fields below, since the deadline comes on another goroutine.
	mu sync.Mutex
	// completed is the first of the jobs. While isRunning, the one after them has started, at startedAt.
	completed []*source.Ran
	isRunning bool
	startedAt time.Time
	// isOver says that no further job may start, and isAlone that the running one has been singled out.
	isOver, isAlone bool

	// writing is held for the commit that follows from that, and guards isUnbundled.
	writing     sync.Mutex
	isUnbundled bool
}

// beginBundle comes before the parent hears of the claim, so that it never reads an earlier bundle's journal as this one's.
func (w *childWork) beginBundle(committed jobclaims.Committed) *heldBundle {
	cannotNote := w.journal.Clear() != nil
	for _, job := range committed.Bundle {
		job.Site = w.child.Site
	}
	return &heldBundle{work: w, child: w.child, jobs: committed.Bundle, isBroken: committed.IsBroken || cannotNote}
}

func (b *heldBundle) IDs() []uint64 {
	ids := make([]uint64, len(b.jobs))
	for i, job := range b.jobs {
		ids[i] = job.ID
	}
	return ids
}

func (b *heldBundle) Run(loop source.Loop, claimedAt time.Time) (*source.Ran, error) {
	lasting, end := context.WithCancel(context.Background())
	defer end()
	b.deadline = time.AfterFunc(jobs.BundleTime, func() { b.cutShort(lasting) })
	defer b.deadline.Stop()

	for _, job := range b.jobs {
		began := time.Now()
		if !b.isFitForMore(loop) || !loop.MayStart(claimedAt) || !b.start(job) {
			break
		}
		ran, err := loop.Run(job, claimedAt)
		if err != nil {
			return nil, err
		}
		ran.Began, ran.Took, ran.Earlier = began, time.Since(began), len(b.completed)
		if !b.keep(ran) {
			end()
			b.work.bundle = nil
			return ran, b.awaitUnbundling(loop, ran)
		}
	}
	return b.whole(), nil
}

// isFitForMore is checked before each job. A PHP process that has only had its time finishes the bundle.
func (b *heldBundle) isFitForMore(loop source.Loop) bool {
	if isFirst := len(b.completed) == 0; isFirst {
		return !b.isBroken
	}
	used := loop.MemoryUsed()
	lacksPHP := b.work.hasSite() && b.child.PHP.IsSpent()
	return used.Most() < b.child.Start.Bundles.MaxMemory && !lacksPHP
}

// start reports whether the job may start. It may not without a note, by which the parent would charge it for killing us.
func (b *heldBundle) start(job *jobs.Job) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.isOver {
		return false
	}
	// The parent leaves our output in its pipe during a bundle, so what is there divides it among the jobs.
	printed, _ := unix.IoctlGetInt(unix.Stdout, unix.TIOCINQ)
	b.isRunning, b.startedAt = b.work.journal.Note(wire.Entry{JobID: job.ID, Printed: printed}) == nil, time.Now()
	return b.isRunning
}

// keep reports whether the job's result waits for the end of the bundle.
func (b *heldBundle) keep(ran *source.Ran) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	isNoted := ran.Result.IsPlainCompletion() && b.work.journal.Note(wire.Entry{JobID: ran.Job.ID, Result: &ran.Result}) == nil
	if !isNoted || b.isAlone {
		return false
	}
	b.completed, b.isRunning = append(b.completed, ran), false
	return true
}

// whole stands for all the jobs, and is accounted as the last.
func (b *heldBundle) whole() *source.Ran {
	last := source.Ran{Job: b.jobs[0], Result: jobs.Result{Outcome: jobs.Unstarted}, Began: time.Now()}
	if len(b.completed) > 0 {
		last = *b.completed[len(b.completed)-1]
	}
	last.InBundle = true
	return &last
}

// last is the last job that has completed, or else the first.
func (b *heldBundle) last() *jobs.Job { return b.jobs[max(len(b.completed)-1, 0)] }

// Hurry brings the deadline forward, for a parent that wants to end the job which is running.
func (b *heldBundle) Hurry() { b.deadline.Reset(0) }

// cutShort gives the rest back while the slow job runs, and keeps trying for as long as that does.
func (b *heldBundle) cutShort(lasting context.Context) {
	if hasRunningJob := b.close(); !hasRunningJob {
		return
	}
	for err := b.unbundle(); err != nil; err = b.unbundle() {
		b.child.Log.Debug("the rest of a bundle is not given back yet", "error", err.Error())
		if !pace.Sleep(lasting, b.child.PauseAfter(err)) {
			return
		}
	}
}

// close lets no further job start, and singles out the one that is running, if any.
func (b *heldBundle) close() (hasRunningJob bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.isOver = true
	if b.isRunning && !b.isAlone {
		b.isAlone = true
		b.child.Send(wire.Up{Alone: &wire.Alone{Job: b.jobs[len(b.completed)].Candidate, For: time.Since(b.startedAt)}})
	}
	return b.isRunning
}

// unbundle tries once to settle all but the running job, unless that has been done.
func (b *heldBundle) unbundle() error {
	b.close()
	b.writing.Lock()
	defer b.writing.Unlock()
	if b.isUnbundled {
		return nil
	}
	running := b.jobs[len(b.completed)]
	others := b.results()
	delete(others, running.ID)
	committed, err := b.work.Unbundle(others, running.ID)
	if err != nil {
		return err
	}
	b.isUnbundled = true
	b.child.LogUnlogged(committed.Unlogged)
	b.child.Send(wire.Up{Report: &wire.Report{Members: b.accounts(committed, running)}})
	return nil
}

// awaitUnbundling outlasts the database for a job that has its result.
func (b *heldBundle) awaitUnbundling(loop source.Loop, ran *source.Ran) error {
	err := b.child.Retry(context.Background(), func() error {
		err := b.unbundle()
		if err != nil {
			_ = b.work.Renew() // a row may be locked for long while the database is well
		}
		return err
	})
	if err != nil {
		return loop.LeaveUnwritten(ran, err)
	}
	return nil
}

func (b *heldBundle) results() jobclaims.BundleResults {
	results, unstarted := make(jobclaims.BundleResults, len(b.jobs)), &jobs.Result{Outcome: jobs.Unstarted}
	for i, job := range b.jobs {
		results[job.ID] = unstarted
		if i < len(b.completed) {
			results[job.ID] = &b.completed[i].Result
		}
	}
	return results
}

// accounts is for all the jobs but one, which has an account of its own.
func (b *heldBundle) accounts(committed jobclaims.Committed, except *jobs.Job) (accounts []jobs.Finished) {
	for i, job := range b.jobs {
		recorded := committed.RecordedMember(job.ID)
		switch {
		case job == except:
		case i < len(b.completed):
			ran := b.completed[i]
			accounts = append(accounts, *ran.Account(recorded, ran.Took))
		default:
			accounts = append(accounts, (&jobs.Result{Outcome: jobs.Unstarted}).Account(job, recorded))
		}
	}
	for i := range accounts {
		accounts[i].InBundle = true
	}
	return accounts
}
