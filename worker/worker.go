// Package worker is the way to write handlers for queuety-pool in Go.
// Build a program that calls Main, and name it with the pool's --child flag.
package worker

import (
	"context"
	"os"

	"github.com/queuety-pool/queuety-pool/internal/child"
	"github.com/queuety-pool/queuety-pool/internal/child/runners"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
)

// Job is one attempt at a job.
type Job struct {
	ID          uint64
	Queue       string
	Handler     string
	Payload     []byte // the payload column, byte for byte
	Attempt     int    // 1 on the first
	MaxAttempts int
}

// Handler runs a job. Returning nil completes it; an error or a panic fails the attempt.
//
// The context ends when the job must stop: at its timeout, when memory runs out, when its claim is
// lost, or when the pool is told not to wait. A drain does not end it. A handler that does not then
// return promptly is stopped by ending the process.
type Handler func(ctx context.Context, job Job) error

// Site is a site of a WordPress network. Each has its own jobs, with ids of their own.
type Site struct {
	ID  uint64
	URL string // its domain and path, such as "example.com/shop/"
}

type siteKey struct{}

// SiteOf returns the site whose job a handler's context is for. It reports false unless the pool runs with --network.
func SiteOf(ctx context.Context) (site Site, inNetwork bool) {
	site, inNetwork = ctx.Value(siteKey{}).(Site)
	return site, inNetwork
}

// Handlers maps the handler column to code.
type Handlers map[string]Handler

// Main serves the pool that started this process, one job at a time, and then exits.
func Main(handlers Handlers) {
	funcs := map[string]runners.Func{}
	for name, handler := range handlers {
		if handler != nil {
			funcs[name] = handler.call
		}
	}
	os.Exit(child.Main(funcs))
}

func (h Handler) call(ctx context.Context, job *jobs.Job, policy jobs.Policy) error {
	if job.Site.IsInNetwork() {
		ctx = context.WithValue(ctx, siteKey{}, Site(job.Site))
	}
	return h(ctx, Job{
		ID: job.ID, Queue: job.Queue, Handler: job.Handler, Payload: job.Payload, Attempt: job.Attempt, MaxAttempts: policy.MaxAttempts,
	})
}
