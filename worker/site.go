package worker

import (
	"context"
	"errors"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/handlers/executable"
	"github.com/queuety-pool/queuety-pool/internal/handlers/plugin"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
)

// maxClasses bounds the descriptions kept, whatever names are in the queue.
const maxClasses = 1000

// class is what the runner said of a PHP handler.
type class struct {
	overrides jobs.Overrides
	// fatal is set if loading the class killed the runner. The job is then claimed, to fail with it.
	fatal *jobs.Failure
}

func (c *child) runsInPHP(handler string) bool {
	return c.site != nil && c.handlers[handler] == nil && executable.Find(c.config.HandlersDir, handler) == ""
}

// inspect is called with the offered row locked, so it asks nothing of PHP.
func (c *child) inspect(job *jobs.Job) (jobs.Rate, jobs.Reason) {
	if c.site == nil && job.NeedsSite() {
		return jobs.Rate{}, jobs.SiteRequired
	}
	class, described := c.classes[job.Handler]
	if !described && c.runsInPHP(job.Handler) {
		return jobs.Rate{}, jobs.Undescribed
	}
	return c.holder.Policy.For(job, class.overrides).Rate, ""
}

func (c *child) describe(handler string) {
	if len(c.classes) >= maxClasses {
		clear(c.classes)
	}
	reply, err := c.ask(plugin.Request{Op: plugin.OpDescribe, Handler: handler})
	if failure, fatal := errors.AsType[*jobs.Failure](err); fatal {
		c.classes[handler] = class{fatal: failure}
	} else if err == nil {
		c.classes[handler] = class{overrides: reply.Class}
	}
}

func (c *child) ask(request plugin.Request) (*plugin.Reply, error) {
	runner := c.site.Current()
	if runner == nil {
		return nil, errors.New("the runner is gone")
	}
	ctx, cancel := context.WithTimeoutCause(context.Background(), min(time.Duration(c.holder.Lease), 10*time.Second),
		&jobs.Failure{Message: "loading the handler's class timed out", Class: jobs.ClassTimeout})
	defer cancel()
	return plugin.Call(ctx, runner, request, nil)
}

func (c *child) runnerUsable() bool { return c.site == nil || c.site.Current() != nil }

// runnerAnswers checks the runner's connections, which may have been dropped while it was idle.
func (c *child) runnerAnswers() bool {
	if c.site != nil {
		_, _ = c.ask(plugin.Request{Op: plugin.OpPing})
	}
	return c.runnerUsable()
}

// mayClaim keeps a child without a runner from spending attempts, but for the job that killed it.
func (c *child) mayClaim() bool {
	if c.runnerUsable() {
		return true
	}
	for _, class := range c.classes {
		if class.fatal != nil {
			return true
		}
	}
	return false
}
