package served

import (
	"context"
	"errors"
	"iter"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/background"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/pace"
	"github.com/queuety-pool/queuety-pool/internal/parent/fleet"
	"github.com/queuety-pool/queuety-pool/internal/source"
	"github.com/queuety-pool/queuety-pool/internal/source/report"
	"github.com/queuety-pool/queuety-pool/internal/wire"
)

// Site is what a pool has for one site. It is a schedule.Site and a source.SiteKeeper. Any goroutine may use it.
type Site struct {
	builder    *Builder
	config     Config
	background *background.Work
	parts      []*part
	pruner     *fleet.Pruner
	// serving is the wanted sources that the site has now.
	serving atomic.Pointer[jobs.Sources]
	terms   atomic.Pointer[terms]
}

// part is what one driver has on the site.
type part struct {
	source.Supply
	sources jobs.Sources
	// switched wakes its goroutine when the site's sources have changed.
	switched chan struct{}
}

// supplies yields those of the site that are also a T.
func supplies[T any](s *Site) iter.Seq2[*part, T] {
	return func(yield func(*part, T) bool) {
		for _, p := range s.parts {
			if as, is := p.Supply.(T); is && !yield(p, as) {
				return
			}
		}
	}
}

// Serving is the wanted sources that the site has now.
func (s *Site) Serving() jobs.Sources { return *s.serving.Load() }

// SetServed leaves the sources that are not among those as they are.
func (s *Site) SetServed(among, present jobs.Sources) {
	var serving jobs.Sources
	for _, p := range s.parts {
		for _, name := range p.sources {
			stays := !among.Has(name) && s.Serving().Has(name)
			if stays || present.Has(name) {
				serving = append(serving, name)
			}
		}
	}
	s.serving.Store(&serving)
	for _, p := range s.parts {
		pace.Wake(p.switched)
	}
}

// SupplyOf is nil for a source whose driver has no part in the pool.
func (s *Site) SupplyOf(name jobs.Source) source.Supply {
	for _, p := range s.parts {
		if p.sources.Has(name) {
			return p.Supply
		}
	}
	return nil
}

// IsHeldBack reports whether the source must start no job for now, whatever its supply has.
func (s *Site) IsHeldBack(name jobs.Source) bool { return s.builder.IsHeldBack(s.config.Site.ID, name) }

func (s *Site) serves(p *part) bool { return slices.ContainsFunc(p.sources, s.Serving().Has) }

// reads says that the part's supply is to run. The surveyor's always is, since it finds out what the site has.
func (s *Site) reads(p *part) bool {
	_, isSurveyor := p.Supply.(source.Surveyor)
	return isSurveyor || s.serves(p)
}

// Run reads the site's sources, each while it is there, until ctx ends. It may then be called again.
func (s *Site) Run(ctx context.Context) {
	var readers sync.WaitGroup
	defer readers.Wait()
	for _, p := range s.parts {
		readers.Go(func() { s.runWhileServed(ctx, p) })
	}
}

func (s *Site) runWhileServed(ctx context.Context, p *part) {
	for s.await(ctx, p, true) {
		whileServed, stop := context.WithCancel(ctx)
		var reader sync.WaitGroup
		reader.Go(func() { p.Run(whileServed) })
		s.await(ctx, p, false)
		stop()
		reader.Wait()
	}
}

// await waits until the part is to be read, or is not. It reports false if ctx ends first.
func (s *Site) await(ctx context.Context, p *part, isRead bool) bool {
	for ctx.Err() == nil && s.reads(p) != isRead {
		select {
		case <-ctx.Done():
		case <-p.switched:
		}
	}
	return ctx.Err() == nil
}

// Contact is that of the supply whose reads are going worst.
func (s *Site) Contact() (worst source.Contact) {
	isFirst := true
	for _, p := range s.parts {
		switch {
		case !s.reads(p):
		case isFirst:
			worst, isFirst = p.Contact(), false
		default:
			worst = worst.Worse(p.Contact())
		}
	}
	return worst
}

// Exhausted reports whether a full read of each source that began after since has found nothing that can start.
func (s *Site) Exhausted(now, since time.Time) bool {
	return !slices.ContainsFunc(s.parts, func(p *part) bool { return s.reads(p) && !p.Exhausted(now, since) })
}

// Follow has the sources look for what a job's end has changed.
func (s *Site) Follow(now time.Time, finished *jobs.Finished, hurry bool) {
	for _, follower := range supplies[source.Follower](s) {
		follower.Follow(now, finished, hurry)
	}
}

// Waits lists those of all its sources.
func (s *Site) Waits(now time.Time) (waits []report.Wait) {
	for _, name := range s.Serving() {
		if s.IsHeldBack(name) {
			waits = append(waits, report.Wait{Source: name, Reason: jobs.Webhooks, Text: "The webhooks of earlier jobs are waiting for a slow listener."})
		}
	}
	for p, explainer := range supplies[source.Explainer](s) {
		if s.serves(p) {
			waits = append(waits, explainer.Waits(now)...)
		}
	}
	return waits
}

// SetChild records what a fresh child has and uses.
func (s *Site) SetChild(ready *wire.Ready) {
	s.builder.freshChild.Store(ready)
	for _, planner := range supplies[source.Planner](s) {
		planner.SetChild(ready)
	}
}

// SetMaxChildren follows a pool that has been resized.
func (s *Site) SetMaxChildren(most int) {
	for _, planner := range supplies[source.Planner](s) {
		planner.SetMaxChildren(most)
	}
}

// SetRoom records a reading of memory.
func (s *Site) SetRoom(room source.MemoryRoom) {
	for _, planner := range supplies[source.Planner](s) {
		planner.SetRoom(room)
	}
}

// CodeChanged is for a deploy, or a change of plugins.
func (s *Site) CodeChanged() {
	for _, follower := range supplies[source.CodeFollower](s) {
		follower.CodeChanged()
	}
}

// Cancelled picks out the running jobs that an operator has cancelled.
func (s *Site) Cancelled(ctx context.Context, name jobs.Source, ids []uint64) ([]uint64, error) {
	if canceller, can := s.SupplyOf(name).(source.Canceller); can {
		return canceller.Cancelled(ctx, name, ids)
	}
	return nil, nil
}

// HavingChores is the sources that are served and have periodic work.
func (s *Site) HavingChores() (having jobs.Sources) {
	for _, name := range s.Serving() {
		if _, isHousekeeper := s.SupplyOf(name).(source.Housekeeper); isHousekeeper {
			having = append(having, name)
		}
	}
	return having
}

// DoChores does that work, and prunes the site's list of pools. One goroutine at a time may call it.
func (s *Site) DoChores(ctx context.Context) error {
	err := s.pruner.Prune(ctx)
	for p, housekeeper := range supplies[source.Housekeeper](s) {
		if s.serves(p) {
			err = errors.Join(err, housekeeper.DoChores(ctx))
		}
	}
	return err
}
