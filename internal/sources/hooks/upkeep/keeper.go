package upkeep

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/pace"
	"github.com/queuety-pool/queuety-pool/internal/php"
	"github.com/queuety-pool/queuety-pool/internal/sites"
	"github.com/queuety-pool/queuety-pool/internal/sources/hooks/wordpress"
)

// keeperIdle is how long the keeper's process outlasts its last request, and keeperLife how long it lasts in all.
const keeperIdle, keeperLife = wordpress.CronLockLife, time.Hour

// CronKeeper renews WP-Cron's lock and mends its option, for all the sites of a pool. Only WordPress may write those, since it caches them.
// It keeps one process without plugins for that, so neither costs a boot.
type CronKeeper struct {
	site sites.Site
	log  *slog.Logger
	wake chan struct{}

	// asking guards the process.
	asking  sync.Mutex
	process *php.Process
	usedAt  time.Time

	mu sync.Mutex
	// behind has the sites whose options are to be mended, each with whom to tell.
	behind     map[uint64]func(error)
	outdatedAt time.Time
	// lockTimeoutS is the site's, where that is known.
	lockTimeoutS int64
}

// NewCronKeeper starts no process. The site is any of the network.
func NewCronKeeper(site sites.Site, log *slog.Logger) *CronKeeper {
	return &CronKeeper{site: site, log: log, wake: make(chan struct{}, 1), behind: map[uint64]func(error){}}
}

// Mend has what requests have undone put back into that site's option. It does not wait, and done is called with the outcome.
func (k *CronKeeper) Mend(site uint64, done func(error)) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.behind[site] = done
	pace.Wake(k.wake)
}

// CodeChanged has the next request go to a new process.
func (k *CronKeeper) CodeChanged() {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.outdatedAt = time.Now()
}

func (k *CronKeeper) setLockTimeout(seconds int64) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.lockTimeoutS = seconds
}

// Run mends until ctx ends.
func (k *CronKeeper) Run(ctx context.Context) {
	defer k.endProcessUnlessUsedWithin(0)
	for {
		select {
		case <-ctx.Done():
			return
		case <-k.wake:
			k.mendAll(ctx)
		case <-time.After(keeperIdle):
			k.endProcessUnlessUsedWithin(keeperIdle)
		}
	}
}

func (k *CronKeeper) mendAll(ctx context.Context) {
	k.mu.Lock()
	behind := k.behind
	k.behind = map[uint64]func(error){}
	k.mu.Unlock()
	for _, site := range slices.Sorted(maps.Keys(behind)) {
		_, err := k.ask(ctx, wordpress.Request{Op: wordpress.OpMendCron, Sites: []uint64{site}})
		behind[site](err)
	}
}

func (k *CronKeeper) ask(ctx context.Context, request wordpress.Request) (reply *wordpress.Reply, err error) {
	k.asking.Lock()
	defer k.asking.Unlock()
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	k.mu.Lock()
	outdatedAt := k.outdatedAt
	request.LockTimeoutS = k.lockTimeoutS
	k.mu.Unlock()

	if err := k.ensureProcess(ctx, outdatedAt); err != nil {
		return nil, err
	}
	k.usedAt = time.Now()
	reply, err = wordpress.Ask(ctx, k.process, request)
	if err != nil {
		k.endProcess()
	}
	return reply, err
}

// ensureProcess goes on with an outdated one while no other starts, or a broken must-use plugin would end a pause.
func (k *CronKeeper) ensureProcess(ctx context.Context, outdatedAt time.Time) error {
	if k.process != nil && !k.process.Usable() {
		k.endProcess()
	}
	if p := k.process; p != nil && !p.Boot.Began.Before(outdatedAt) && time.Since(p.Boot.Began) <= keeperLife {
		return nil
	}
	fresh, err := php.Start(ctx, php.Config{Site: k.site, Adapter: wordpress.LockAdapter, Log: k.log})
	switch {
	case k.process == nil:
		k.process = fresh
		return err
	case err == nil:
		k.endProcess()
		k.process = fresh
	}
	return nil
}

func (k *CronKeeper) endProcessUnlessUsedWithin(lately time.Duration) {
	k.asking.Lock()
	defer k.asking.Unlock()
	if k.process != nil && time.Since(k.usedAt) >= lately {
		k.endProcess()
	}
}

func (k *CronKeeper) endProcess() {
	k.process.Kill()
	k.process = nil
}
