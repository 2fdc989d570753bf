// Package recovery settles orphans, the jobs whose holder is gone: those of our own dead children at
// once, and those of other pools and of a source's own workers once they have been silent for long enough.
package recovery

import (
	"context"
	"log/slog"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/background"
	"github.com/queuety-pool/queuety-pool/internal/claims"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/php"
	"github.com/queuety-pool/queuety-pool/internal/source"
	"github.com/queuety-pool/queuety-pool/internal/sources"
)

// Config is what recovery works with. Its first fields are those of source.Recovery.
type Config struct {
	Site jobs.Site
	source.Databases
	Serves       func(jobs.Source) bool
	Lease        jobs.Lease
	StaleTimeout time.Duration
	HandlersDir  string
	IsGoHandler  func(name string) bool
	LogContext   func() string

	// SawNoClaim, if set, reports whether a source has just been read to have none, which spares an idle pool a statement.
	SawNoClaim func(jobs.Source) bool
	Background *background.Work
	Policy     jobs.Policy
	// Finished is told of each job of someone else's that has been settled, and Failed of each error on the way.
	Finished func(jobs.Finished)
	Failed   func(error)
	Log      *slog.Logger
}

// Recovery settles orphans.
type Recovery struct {
	config  Config
	ledgers []ledger
	turns   *background.Turns // for others' jobs
	// isClear says, for each ledger, that the last look of Periodic has found no claim.
	isClear []atomic.Bool
}

// ledger is one driver's.
type ledger struct {
	source.Ledger
	sources jobs.Sources
}

// New makes a Recovery.
func New(config Config) *Recovery { return newOf(config, sources.Drivers) }

func newOf(config Config, drivers []source.Driver) *Recovery {
	r := &Recovery{config: config, turns: config.Background.NewTurns()}
	shared := &source.Recovery{
		Site: config.Site, Databases: config.Databases, Serves: config.Serves, Lease: config.Lease, StaleTimeout: config.StaleTimeout,
		HandlersDir: config.HandlersDir, IsGoHandler: config.IsGoHandler, LogContext: config.LogContext,
	}
	if config.Background.HasSite() {
		shared.LendPHP = func(adapter php.Adapter, interrupt func(error)) source.Loan {
			return config.Background.LendPHP(adapter, interrupt)
		}
	}
	for _, driver := range drivers {
		if opened := driver.OpenLedger(shared); opened != nil {
			r.ledgers = append(r.ledgers, ledger{opened, driver.Sources()})
		}
	}
	r.isClear = make([]atomic.Bool, len(r.ledgers))
	return r
}

func (r *Recovery) watchOf(l ledger, queues []string, allowed func(claims.Orphan) time.Duration) *watch {
	isKnownEmpty := func() bool {
		mayHaveClaim := func(of jobs.Source) bool { return r.config.SawNoClaim == nil || !r.config.SawNoClaim(of) }
		return !slices.ContainsFunc(l.sources, mayHaveClaim)
	}
	return &watch{ledger: l.Ledger, queues: queues, lease: r.config.Lease, allowed: allowed, isKnownEmpty: isKnownEmpty}
}

// Periodic watches the claims on the queues' jobs, and settles those that go unrenewed for a whole lease.
func (r *Recovery) Periodic(queues []string) (watches []background.Periodic) {
	for i, l := range r.ledgers {
		w := r.watchOf(l, queues, wholeLease(r.config.Lease))
		watches = append(watches, background.Periodic{Every: r.config.Lease.Renew(), Skip: w.forget, Do: func(ctx context.Context) error {
			orphans, err := w.look(ctx)
			r.adopt(ctx, l, orphans)
			r.isClear[i].Store(err == nil && len(w.suspects) == 0)
			return err
		}})
	}
	return watches
}

// MayFindOrphans is true unless Periodic has seen no claim at all.
func (r *Recovery) MayFindOrphans() bool {
	for i := range r.isClear {
		if !r.isClear[i].Load() {
			return true
		}
	}
	return false
}

// wholeLease is our own lease, or the holder's where that shows to be longer.
func wholeLease(ours jobs.Lease) func(claims.Orphan) time.Duration {
	return func(claim claims.Orphan) time.Duration { return max(ours.Expiry(), claim.Left) }
}

// Adoptions is the settling of some orphans.
type Adoptions struct {
	underWay sync.WaitGroup
	settled  atomic.Int64
	failure  atomic.Pointer[error]
}

// Wait returns how many of them this pool has settled. Another pool, or an earlier look, may have been quicker.
func (a *Adoptions) Wait() (settled int, err error) {
	a.underWay.Wait()
	if failure := a.failure.Load(); failure != nil {
		err = *failure
	}
	return int(a.settled.Load()), err
}

// AdoptOf settles orphans of a source that are not our own children's, and returns once the last has been begun.
func (r *Recovery) AdoptOf(ctx context.Context, of jobs.Source, orphans []claims.Orphan) *Adoptions {
	for _, l := range r.ledgers {
		if l.sources.Has(of) {
			return r.adopt(ctx, l, orphans)
		}
	}
	return &Adoptions{}
}

func (r *Recovery) adopt(ctx context.Context, l ledger, orphans []claims.Orphan) *Adoptions {
	adoptions := &Adoptions{}
	for _, orphan := range orphans {
		endTurn, err := r.turns.Take(ctx)
		if err != nil {
			break
		}
		endWork, allowed := r.config.Background.Begin()
		if !allowed {
			endTurn()
			break
		}
		adoptions.underWay.Go(func() {
			defer endWork()
			defer endTurn()
			s := &settlement{Recovery: r, ledger: l.Ledger}
			finished, err := s.settle(orphan)
			if err != nil {
				adoptions.failure.Store(&err)
			}
			if finished != nil {
				adoptions.settled.Add(1)
				r.config.Finished(*finished)
			}
		})
	}
	return adoptions
}

// BeginForFlush begins to finish the jobs that a pool has left for the next. It recovers nothing else but the
// expired claims that would hold up other jobs in every later flush.
func (r *Recovery) BeginForFlush(queues []string) {
	work := r.config.Background
	endWork, allowed := work.Begin()
	if !allowed {
		return
	}
	go func() {
		defer endWork()
		for _, l := range r.ledgers {
			// The source's supply reports a database that fails.
			if _, blocks := l.Ledger.(source.BlockingLedger); blocks {
				_, _ = r.settleExpired(work.UntilStop, l, queues)
			} else {
				r.adoptHandedOver(work.UntilStop, l, queues)
			}
		}
	}()
}

func (r *Recovery) adoptHandedOver(ctx context.Context, l ledger, queues []string) {
	look, cancel := context.WithTimeout(ctx, r.config.Lease.NetworkTimeout())
	defer cancel()
	listed, _ := l.Claims(look, queues)
	r.adopt(ctx, l, slices.DeleteFunc(listed, func(claim claims.Orphan) bool { return !claim.HandedOver }))
}

// TellOfGivenUp adopts the notices of every queue whose jobs no longer run, and returns once they are settled.
func (r *Recovery) TellOfGivenUp(ctx context.Context) error {
	for _, l := range r.ledgers {
		lister, hasNotices := l.Ledger.(source.NoticeLister)
		if !hasNotices {
			continue
		}
		notices, err := lister.Notices(ctx)
		if err != nil {
			return err
		}
		if _, err := r.adopt(ctx, l, notices).Wait(); err != nil {
			return err
		}
	}
	return nil
}

// briefWatch is more than two renewals of any lease.
const briefWatch = 2500 * time.Millisecond

// Now settles the stale rows and the expired claims of the queues, or of all. It watches those
// claims for a moment first, since a step of the clock or a dump's locks make healthy ones look expired.
func (r *Recovery) Now(ctx context.Context, queues []string) (total int, err error) {
	for _, l := range r.ledgers {
		settled, err := r.settleExpired(ctx, l, queues)
		total += settled
		if err != nil {
			return total, err
		}
	}
	return total, nil
}

func (r *Recovery) settleExpired(ctx context.Context, l ledger, queues []string) (total int, err error) {
	w := r.watchOf(l, queues, func(claim claims.Orphan) time.Duration {
		if claim.Left >= 0 {
			return math.MaxInt64
		}
		return briefWatch
	})
	deadline := time.Now().Add(r.config.Lease.Expiry() + briefWatch)
	for {
		orphans, err := w.look(ctx)
		if err != nil {
			return total, err
		}
		settled, err := r.adopt(ctx, l, orphans).Wait()
		total += settled
		switch {
		case err != nil:
			return total, err
		case settled > 0: // one look lists only so many
		case w.watchesExpired() && time.Now().Before(deadline):
			time.Sleep(r.config.Lease.Renew() / 4)
		default:
			return total, nil
		}
	}
}
