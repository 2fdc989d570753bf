// Package template keeps the pool's template: a PHP process with OPcache on that has loaded nothing, of which
// the other PHP processes are forks. Nothing depends on it. While there is none, they are started anew.
package template

import (
	"errors"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/handlers/php"
	"github.com/queuety-pool/queuety-pool/internal/sites"
)

const (
	// The pause after a template that has failed to start doubles.
	firstRetryPause, longestRetryPause = 50 * time.Millisecond, time.Minute
	// The pause between two replacements of a full cache grows, since the site may not fit at all.
	firstFullPause, longestFullPause = 2 * time.Second, time.Hour
)

// WithoutTemplate is what to say of a pool that has none, before the cause.
const WithoutTemplate = "each PHP process compiles the site for itself, which takes several times the CPU and about twice the memory"

// EnlargeCache is what to do about a cache that is full.
const EnlargeCache = "raise opcache.memory_consumption and opcache.max_accelerated_files"

// Keeper keeps a template running.
type Keeper struct {
	site sites.Site
	log  *slog.Logger
	// running is each goroutine that starts and follows a template.
	running sync.WaitGroup
	closed  chan struct{}

	mu sync.Mutex
	// replaced is closed when the current template is no longer that.
	replaced              chan struct{}
	complaint             string
	fullPause, retryPause time.Duration
}

// Keep starts a template, and sets site.Template. Forks can be asked for at once.
func Keep(site *sites.Site, log *slog.Logger) *Keeper {
	k := &Keeper{log: log, closed: make(chan struct{}), replaced: make(chan struct{}), fullPause: firstFullPause, retryPause: firstRetryPause}
	var err error
	site.Template, err = makeFolder()
	k.site = *site
	if err != nil {
		k.complain(err)
	}
	k.Replace()
	return k
}

func startAndTry(site sites.Site, pipe *requestPipe, log *slog.Logger) (*process, error) {
	p, err := start(site, pipe.path, log)
	pipe.release()
	if err != nil {
		return nil, err
	}
	if err := php.TryFork(php.Config{Site: site, Log: log}); err != nil {
		p.kill()
		return nil, err
	}
	return p, nil
}

// Replace has all later forks come from a new template, with an empty cache. It does not wait for that to start.
func (k *Keeper) Replace() {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.replace()
}

// replace needs the lock.
func (k *Keeper) replace() {
	if k.site.Template == "" || isClosed(k.closed) {
		return
	}
	pipe, err := newRequestPipe(k.site.Template)
	close(k.replaced)
	replaced := make(chan struct{})
	k.replaced = replaced
	k.running.Go(func() {
		if err == nil {
			err = k.run(pipe, replaced)
		}
		k.afterEnd(err, replaced)
	})
}

// run returns once the template has ended. The error says why it did not start.
func (k *Keeper) run(pipe *requestPipe, replaced chan struct{}) error {
	p, err := startAndTry(k.site, pipe, k.log)
	if err != nil {
		return err
	}
	k.complain(nil)
	k.log.Debug("PHP template started", "pid", p.PID)
	go k.endWhenDue(p, replaced)
	k.follow(p, replaced)
	p.kill()
	if !isClosed(replaced) && !isClosed(k.closed) {
		k.log.Warn("the PHP template has ended, and is started again; no job is affected", "pid", p.PID, "how", p.Ending())
	}
	return nil
}

func (k *Keeper) endWhenDue(p *process, replaced chan struct{}) {
	select {
	case <-replaced:
		p.retire()
	case <-k.closed:
	case <-p.Exited():
	}
	select {
	case <-k.closed:
		p.KillGroup()
	case <-p.Exited():
	}
}

// follow reads the template's reports for as long as they come, and has it replaced when its cache is of no more use.
func (k *Keeper) follow(p *process, replaced chan struct{}) {
	began := time.Now()
	for {
		latest, err := p.nextReport()
		if err != nil {
			return
		}
		k.mu.Lock()
		switch {
		case isClosed(replaced):
		case latest.IsFull && time.Since(began) > k.fullPause:
			k.log.Warn("OPcache is full, so the PHP template is replaced; if this recurs, " + EnlargeCache)
			k.fullPause = min(4*k.fullPause, longestFullPause)
			k.replace()
		case latest.AwaitsReset && !latest.IsFull, !hasRequestPipe(k.site.Template):
			k.replace()
		}
		k.mu.Unlock()
	}
}

// afterEnd starts the next template, unless another has been started already, or none can be.
func (k *Keeper) afterEnd(startErr error, replaced chan struct{}) {
	if isClosed(replaced) || isClosed(k.closed) {
		return
	}
	if startErr != nil {
		k.complain(startErr)
		if _, isLasting := errors.AsType[Obstacle](startErr); isLasting {
			return
		}
		select {
		case <-time.After(k.nextRetryPause()):
		case <-k.closed:
		}
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if !isClosed(replaced) {
		k.replace()
	}
}

func (k *Keeper) nextRetryPause() time.Duration {
	k.mu.Lock()
	defer k.mu.Unlock()
	pause := k.retryPause
	k.retryPause = min(2*pause, longestRetryPause)
	return pause
}

// complain logs why there is no template, once for as long as there is none. nil says that there is one.
func (k *Keeper) complain(why error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if why == nil {
		k.complaint, k.retryPause = "", firstRetryPause
	} else if k.complaint == "" {
		k.complaint = why.Error()
		k.log.Warn(WithoutTemplate, "why", k.complaint)
	}
}

// Close ends every template, and removes the folder.
func (k *Keeper) Close() {
	k.mu.Lock()
	close(k.closed)
	k.mu.Unlock()
	k.running.Wait()
	_ = os.RemoveAll(k.site.Template)
}

func isClosed(channel chan struct{}) bool {
	select {
	case <-channel:
		return true
	default:
		return false
	}
}
