package template

import (
	"context"
	"log/slog"
	"os"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/handlers/php"
	"github.com/queuety-pool/queuety-pool/internal/linux/proc"
	"github.com/queuety-pool/queuety-pool/internal/sites"
)

// Trial is what a site costs with a template.
type Trial struct {
	// Boot and Heap are those of a fork, once another has filled the cache.
	Boot php.Boot
	Heap int64
	// Size is the template's, with that cache.
	Size int64
	// IsFull says that the site's code does not fit the cache.
	IsFull bool
}

// Try starts a template and boots the site in its forks. The error says why that does not work.
func Try(ctx context.Context, site sites.Site) (trial Trial, err error) {
	if site.Template, err = makeFolder(); err != nil {
		return trial, err
	}
	defer func() { _ = os.RemoveAll(site.Template) }()
	pipe, err := newRequestPipe(site.Template)
	if err != nil {
		return trial, err
	}
	quiet := slog.New(slog.DiscardHandler)
	p, err := startAndTry(site, pipe, quiet)
	if err != nil {
		return trial, err
	}
	defer p.kill()
	for range 2 {
		fork, err := php.Start(ctx, php.Config{Site: site, Log: quiet})
		if err != nil {
			return trial, err
		}
		fork.Close()
		trial.Boot, trial.Heap = fork.Boot, fork.Hello.Heap
	}
	latest := p.latestReport()
	trial.Size, trial.IsFull = proc.Resident(p.PID)+latest.CacheBytes, latest.IsFull
	return trial, nil
}

// latestReport reads those that have piled up.
func (p *process) latestReport() (latest report) {
	_ = p.control.SetReadDeadline(time.Now().Add(100 * time.Millisecond))
	for p.reports.Decode(&latest) == nil {
	}
	return latest
}
