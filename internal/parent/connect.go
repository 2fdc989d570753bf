package parent

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/database/dberr"
	"github.com/queuety-pool/queuety-pool/internal/logonce"
	"github.com/queuety-pool/queuety-pool/internal/operator/attention"
	"github.com/queuety-pool/queuety-pool/internal/pace"
	"github.com/queuety-pool/queuety-pool/internal/php"
	"github.com/queuety-pool/queuety-pool/internal/schema"
	"github.com/queuety-pool/queuety-pool/internal/sites"
	"github.com/queuety-pool/queuety-pool/internal/sites/discovery"
	"github.com/queuety-pool/queuety-pool/internal/sites/roster"
	"github.com/queuety-pool/queuety-pool/internal/wire"
	"github.com/queuety-pool/queuety-pool/pool"
	"github.com/queuety-pool/queuety-pool/signals"
)

const (
	prepareTimeout           = 30 * time.Second
	firstPause, longestPause = 100 * time.Millisecond, 2 * time.Second
	// The times between two tries at a migration: of the pool's own tables, and of the sites that are left.
	olderPoolsPause, sitesPause = 500 * time.Millisecond, 30 * time.Second
)

// awaitTarget returns nil and no error if the pool is stopped before it has started.
func (p *parent) awaitTarget(site *sites.Site, intents <-chan signals.Intent) (target *discovery.Target, err error) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	found := make(chan struct{})
	go func() {
		defer close(found)
		target, err = p.connect(ctx, site)
	}()
	for {
		select {
		case <-found:
			return target, err
		case intent := <-intents:
			if intent != signals.Reload {
				cancel()
				<-found
				return nil, nil
			}
		}
	}
}

// connect waits for what may pass by itself: an outage, maintenance mode, a broken deploy.
func (p *parent) connect(ctx context.Context, site *sites.Site) (*discovery.Target, error) {
	var complaint logonce.Reason
	for tries := 0; ; tries++ {
		target, err := p.connectOnce(ctx, site)
		if err == nil {
			return target, nil
		}
		worthWaiting := p.waitsToStart() && discovery.Transient(err)
		if !worthWaiting || ctx.Err() != nil {
			return nil, err
		}
		p.noteWaiting(err)
		if complaint.IsNew(err.Error()) {
			p.Log.Log(ctx, php.LogLevel(err, slog.LevelWarn), "waiting to start", "error", err.Error())
		}
		pace.Sleep(ctx, pace.Doubled(firstPause, tries, longestPause))
	}
}

// waitsToStart is false for a flush, and under a host, which tries again by itself.
func (p *parent) waitsToStart() bool { return p.Flush == nil && p.Host == nil }

func (p *parent) connectOnce(ctx context.Context, site *sites.Site) (*discovery.Target, error) {
	target, err := discovery.Discover(ctx, p.Inputs, site, p.Log)
	if err != nil {
		return nil, err
	}
	if err := p.prepare(ctx, target); err != nil {
		target.Close()
		return nil, err
	}
	return target, nil
}

// prepare waits for as long as an older pool uses the tables, without booting the site again. The pool
// counts as ready meanwhile, since a rolling update would otherwise never stop the older one.
func (p *parent) prepare(ctx context.Context, target *discovery.Target) error {
	if err := p.checkChildBeforeMigrating(ctx, target); err != nil {
		return err
	}
	var complaint logonce.Reason
	for {
		timed, cancel := context.WithTimeout(ctx, prepareTimeout)
		err := target.PrepareForPool(timed)
		cancel()
		inUse, mustWait := errors.AsType[*schema.InUseError](err)
		if !mustWait || !p.waitsToStart() {
			return err
		}
		if complaint.IsNew(inUse.Error()) {
			p.Log.Warn("taking no job until the older pools have stopped", "why", inUse.Error())
		}
		p.setWaiting("", "")
		pace.Sleep(ctx, olderPoolsPause)
		if p.isDraining() { // it is on its way out, perhaps because the update is being undone
			<-ctx.Done()
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
	}
}

var errLeftUnmigrated = errors.New("the pool's tables are not migrated")

// checkChildBeforeMigrating keeps a pool that could start no worker from shutting the older pools out for good.
func (p *parent) checkChildBeforeMigrating(ctx context.Context, target *discovery.Target) error {
	ctx, cancel := context.WithTimeout(ctx, prepareTimeout)
	defer cancel()
	// The preparation explains an error better.
	if outlook, _ := schema.Look(ctx, target.PoolTables()...); !outlook.IsOutdated {
		return nil
	}
	protocol, err := discovery.ProtocolOf(p.program)
	hasAnswered := err == nil // a wrapper may work only under a pool
	if mismatch := wire.Match(wire.Current, protocol); hasAnswered && mismatch != nil {
		return fmt.Errorf("%w, since %w", errLeftUnmigrated, mismatch)
	}
	return nil
}

// migrateSites runs beside the pool, so that a large network's jobs need not wait for all its sites.
// A site whose jobs come due before its turn is migrated as the pool opens it.
func (p *parent) migrateSites(ctx context.Context, target *discovery.Target) {
	complaints := map[uint64]string{}
	failed := func(site roster.Site, err error) {
		if complaints[site.ID] != err.Error() {
			complaints[site.ID] = err.Error()
			p.Log.Warn("a site's tables cannot be migrated yet", "site", site.URL, "error", err.Error())
		}
	}
	for left := target.Network.Sites; len(left) > 0; pace.Sleep(ctx, sitesPause) {
		left = target.MigrateSites(ctx, left, failed)
	}
}

func (p *parent) noteWaiting(err error) {
	var waiting string
	var by attention.Kind
	switch {
	case php.IsMaintenance(err):
		waiting = pool.InMaintenance
	case php.IsBootError(err):
		waiting, by = "the site does not load; see the log", attention.Site
	case errors.Is(err, schema.ErrBusy):
		waiting = "the pool's tables are being migrated"
	case errors.Is(err, errLeftUnmigrated):
		waiting = err.Error()
	case dberr.Locked(err):
		waiting, by = "the pool's tables are locked, as by a dump or an open transaction", attention.Database
	default:
		waiting, by = "the database does not answer", attention.Database
		p.metrics.DatabaseError()
	}
	p.setWaiting(waiting, by)
}

func (p *parent) setWaiting(why string, by attention.Kind) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.waiting = why
	if p.keptWaiting.by != by {
		p.keptWaiting = obstacle{by, time.Now()}
	}
}

func (p *parent) isDraining() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.draining
}
