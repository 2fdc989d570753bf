package template

import (
	"context"
	"log/slog"
	"os"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/linux/proc"
	"github.com/queuety-pool/queuety-pool/internal/php"
	"github.com/queuety-pool/queuety-pool/internal/sites"
)

// Trial is what a site costs with a template.
type Trial struct {
	// Boot and Heap are those of a fork, once another has filled the cache.
	Boot php.Boot
	Heap int64
	// Size is the template's, with that cache.
	Size int64
	// Shortage is empty if the site's code fits the cache, and else says what to do.
	Shortage string
}

// Try starts a template and boots the site in its forks, with a cache that grows as a pool's would. The error says why that does not work.
func Try(ctx context.Context, site sites.Site, adapter php.Adapter, memoryLimit int64) (trial Trial, err error) {
	site.Template, err = makeFolder()
	if err != nil {
		return trial, err
	}
	defer func() { _ = os.RemoveAll(site.Template) }()
	ceiling := cacheCeiling(memoryLimit)
	for wanted := firstCache.atMost(ceiling); ; {
		trial, cache, latest, err := tryWith(ctx, site, adapter, wanted)
		wanted = cache.after(latest, ceiling)
		if err != nil || wanted == cache {
			return trial, err
		}
	}
}

// tryWith also returns the cache that the template had, and its last report.
func tryWith(ctx context.Context, site sites.Site, adapter php.Adapter, wanted cacheSize) (trial Trial, cache cacheSize, latest report, err error) {
	pipe, err := newRequestPipe(site.Template)
	if err != nil {
		return trial, cache, latest, err
	}
	quiet := slog.New(slog.DiscardHandler)
	p, err := startAndTry(site, pipe, wanted, quiet)
	if err != nil {
		return trial, cache, latest, err
	}
	defer p.kill()
	for range 2 {
		fork, err := php.Start(ctx, php.Config{Site: site, Adapter: adapter, Log: quiet})
		if err != nil {
			return trial, cache, latest, err
		}
		fork.Close()
		trial.Boot, trial.Heap = fork.Boot, fork.Hello.Heap
	}
	latest = p.latestReport()
	trial.Size = proc.Resident(p.PID) + latest.CacheBytes
	if latest.IsFull {
		trial.Shortage = p.cache.tooSmall()
	}
	return trial, p.cache, latest, nil
}

// latestReport reads those that have piled up.
func (p *process) latestReport() (latest report) {
	_ = p.control.SetReadDeadline(time.Now().Add(100 * time.Millisecond))
	for {
		next, err := p.reports.Next()
		if err != nil {
			return latest
		}
		latest = next
	}
}
