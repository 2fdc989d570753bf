package source

import (
	"context"
	"log/slog"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
)

// Supplier is the parent's part of a Driver.
type Supplier interface {
	// Traits describes one of its sources.
	Traits(jobs.Source) Traits
	// Serve is called once for a pool, and starts nothing. It returns nil if that pool can never have a job of the driver's.
	Serve(*PoolConfig) Service
}

// Service is a driver's part in one pool. It may also be any of the interfaces in supply_service.go.
type Service interface {
	// Supply is called for the pool's only site, or for a site of its network whenever that is needed.
	Supply(*SiteConfig) Supply
}

// Traits is how a source differs from the plainest one, which has the zero value.
type Traits struct {
	// Retries says that an attempt may end with its job pending again.
	Retries bool
	// CancelSettles says that an operator who cancels a running job settles it there and then, so that its run has no result to write.
	// An attempt that is reported as given up has then only told the site of that.
	CancelSettles bool
	// Boot names the kind of PHP process that its jobs need. Sources with the same name can follow each other in one process.
	Boot string
	// NeedsAdmission says that a site's tables are not reason enough to serve it. Its Supply is then an Admitter.
	NeedsAdmission bool
	// NeedsFreshSurvey has a site of a network surveyed again and again while it has jobs of the source.
	NeedsFreshSurvey bool
	// OnAbort, if set, replaces "their attempts are refunded" in the log when a pool that may run the source ends its running jobs.
	OnAbort string
	// OnlyLooked, if set, picks out the attempts that have only looked for jobs. They keep no host's pool from leaving.
	OnlyLooked func(jobs.Finished) bool
	// Describe, if set, words the log line of an attempt that has ended.
	Describe func(jobs.Finished) (level slog.Level, message string)
}

// Supply finds the jobs of a driver's sources on one site, and hands them out in order.
// The pool's loop calls every method but Run, so those must not block. Any goroutine may call them.
// It may also be any of the interfaces in supply_site.go.
type Supply interface {
	// Run reads the database until ctx ends, and signals whenever there may be something new to take.
	// It outlasts an outage, and may be called again after it has returned.
	Run(ctx context.Context)
	// Contact is how those reads are going.
	Contact() Contact
	// Startable counts the source's jobs that could start now, up to limit.
	Startable(now time.Time, source jobs.Source, limit int) int
	// Exhausted reports whether a full read that began after since has found nothing that can start.
	// If there has been none, it asks for one. A flush ends by it.
	Exhausted(now, since time.Time) bool
	// Take returns the source's next job that may start, or nil.
	Take(now time.Time, source jobs.Source) *Offer
	// Apply takes in a move that one of its offers has made. The last is one to Closed.
	// After Claimed or Gone the job has left the backlog. After any other move that frees it, it may be offered again.
	Apply(now time.Time, offer *Offer, move Move)
}
