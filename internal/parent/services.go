package parent

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/handlers"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/parent/background"
	"github.com/queuety-pool/queuety-pool/internal/parent/fleet"
	"github.com/queuety-pool/queuety-pool/internal/parent/metrics"
	"github.com/queuety-pool/queuety-pool/internal/parent/recovery"
	"github.com/queuety-pool/queuety-pool/internal/parent/webhook"
	"github.com/queuety-pool/queuety-pool/internal/sites/discovery"
	"github.com/queuety-pool/queuety-pool/internal/sources/queuety"
)

// services is what settling a job takes in the parent, whether or not it runs a pool.
type services struct {
	*discovery.Target
	log        *slog.Logger
	handlers   *handlers.Catalog
	observer   *observer
	background *background.Work
	// serving is the wanted sources that the site has now.
	serving atomic.Pointer[jobs.Sources]
}

// newServices starts sending webhooks.
func newServices(target *discovery.Target, handlersDir string, options Options, counts *metrics.Metrics, began time.Time) *services {
	s := &services{Target: target, log: options.Log, handlers: &handlers.Catalog{Dir: handlersDir, HasSite: target.Site != nil}}
	s.serving.Store(&target.Sources)
	s.observer = &observer{
		Metrics: counts, log: s.log, progress: options.Flush,
		publisher: fleet.NewPublisher(s.fleetConfig(options.Version, began)), webhooks: webhook.Start(webhooksOf(target), s.log),
	}
	s.background = background.New(s.backgroundConfig())
	return s
}

// webhooksOf reads the listeners of the pool's only site, or of one of its network's.
func webhooksOf(target *discovery.Target) webhook.Listeners {
	return func(ctx context.Context, site jobs.Site) (map[string][]string, error) {
		if target.Network == nil {
			return queuety.Webhooks(ctx, target.Store.DB)
		}
		return queuety.Webhooks(ctx, target.Store.For(target.Network.Roster.TablesOf(site.ID)).DB)
	}
}

func (s *services) sources() jobs.Sources { return *s.serving.Load() }

// hasQueuety is false of a network's own tables. Each of its sites says for itself.
func (s *services) hasQueuety() bool { return s.Network == nil && s.sources().Has(jobs.Queuety) }

func (s *services) lease() jobs.Lease { return s.Database.Lease }

// Recover settles, now, the stale rows and expired claims of the queues, or of all. Of the options it uses Log and Version.
func Recover(ctx context.Context, target *discovery.Target, queues []string, options Options) (total int, err error) {
	s := newServices(target, target.Settings.Handlers, options, metrics.New(nil, nil, options.Version), time.Now())
	defer s.observer.webhooks.Close(ctx)
	defer s.background.Close()
	return recovery.New(s.recoveryConfig(func(error) {})).Now(ctx, queues)
}
