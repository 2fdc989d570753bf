// Package served assembles a site for a pool: what each driver has on it, and the recovery of its jobs.
// A pool's only site and a site of a network are the same thing. The first is just never closed.
package served

import (
	"iter"
	"log/slog"
	"slices"
	"sync/atomic"

	"github.com/queuety-pool/queuety-pool/internal/background"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/parent/fleet"
	"github.com/queuety-pool/queuety-pool/internal/settings"
	"github.com/queuety-pool/queuety-pool/internal/sites/discovery"
	"github.com/queuety-pool/queuety-pool/internal/source"
	"github.com/queuety-pool/queuety-pool/internal/sources"
	"github.com/queuety-pool/queuety-pool/internal/wire"
)

// Service is a driver's part in the pool, with the driver's sources.
type Service struct {
	source.Service
	Sources jobs.Sources
}

// Services is in the order of the drivers.
type Services []Service

// Each yields the services that are also a T.
func Each[T any](services Services) iter.Seq[T] {
	return func(yield func(T) bool) {
		for _, service := range services {
			if as, is := service.Service.(T); is && !yield(as) {
				return
			}
		}
	}
}

// Builder is what the sites of a pool have in common.
type Builder struct {
	Services Services
	// Inputs is what the pool's settings were made from.
	Inputs     settings.Inputs
	IsFlush    bool
	Background *background.Work
	// Changed wakes the pool.
	Changed     chan struct{}
	HandlersDir string
	// LogContext returns the JSON that says, in a job's log rows, who settled it.
	LogContext func() string
	// Finished is told of each orphan of someone else's that has been settled, and Failed of each error on the way.
	Finished func(jobs.Finished)
	Failed   func(error)
	// IsHeldBack reports whether a source of a site must start no job for now. Changed is woken when that ends.
	IsHeldBack func(site uint64, source jobs.Source) bool

	// freshChild is what the last child to start has said of itself.
	freshChild atomic.Pointer[wire.Ready]
}

func (b *Builder) isGoHandler(name string) bool {
	child := b.freshChild.Load()
	return child != nil && slices.Contains(child.GoHandlers, name)
}

// Config is what sets a site apart. Only Target and Log are set for a pool's only one.
type Config struct {
	Target *discovery.Target
	Log    *slog.Logger
	// Site names it in its network, and Refused has the sources that may run on none of that network's sites.
	Site    jobs.Site
	Refused jobs.Sources
	// Doubt asks for a survey, and Recovered says that an orphan has been settled. The first must not block.
	Doubt, Recovered func()
}

// Build assembles a site. It runs nothing before Run.
func (b *Builder) Build(config Config) *Site {
	target := config.Target
	s := &Site{builder: b, config: config, background: b.Background.On(target.Site, config.Log)}
	serving := slices.DeleteFunc(slices.Clone(target.Sources), func(name jobs.Source) bool {
		// Of a network's site, only the tables have been seen.
		awaitsAdmission := config.Site.IsInNetwork() && sources.TraitsOf(name).NeedsAdmission
		return awaitsAdmission || config.Refused.Has(name)
	})
	s.serving.Store(&serving)
	for _, service := range b.Services {
		supply := service.Supply(&source.SiteConfig{
			Site: config.Site, Sources: serving, Databases: target.Databases,
			Changed: b.Changed, Background: s.background, Log: config.Log, Keeper: s,
		})
		s.parts = append(s.parts, &part{Supply: supply, sources: service.Sources, switched: make(chan struct{}, 1)})
	}
	s.pruner = fleet.NewPruner(target.DB)
	s.setTerms(SettingsOf(target.Settings))
	return s
}
