package runners

import (
	"context"
	"errors"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/handlers"
	"github.com/queuety-pool/queuety-pool/internal/handlers/php"
	"github.com/queuety-pool/queuety-pool/internal/handlers/plugin"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
)

const (
	// maxClasses bounds the classes that are remembered, whatever names are in the queue.
	maxClasses = 1000
	// longestAsk bounds a request that runs no job, where the lease is longer.
	longestAsk = 10 * time.Second
	// connectionTrust is how long PHP's connections count as alive after a reply. No server drops an idle one sooner.
	connectionTrust = time.Second
)

// PHP runs the site's handlers through the plugin, in one resident process.
type PHP struct {
	*php.Keeper
	askTimeout     time.Duration
	metOutageSince func(time.Time) bool
	classes        map[string]handlers.Class
	heap           int64
}

func newPHP(config Config) *PHP {
	return &PHP{
		Keeper:         &php.Keeper{Config: php.Config{Site: *config.Site, Adapter: plugin.Adapter, Log: config.Log}},
		askTimeout:     min(time.Duration(config.Lease), longestAsk),
		metOutageSince: config.MetOutageSince,
		classes:        map[string]handlers.Class{},
	}
}

// Class is what Describe has found.
func (p *PHP) Class(handler string) (class handlers.Class, known bool) {
	class, known = p.classes[handler]
	return class, known
}

// Describe has PHP load the class.
func (p *PHP) Describe(handler string) {
	if len(p.classes) >= maxClasses {
		clear(p.classes)
	}
	reply, err := p.ask(plugin.Request{Op: plugin.OpDescribe, Handler: handler})
	if failure, died := errors.AsType[*jobs.Failure](err); died {
		p.classes[handler] = handlers.Class{Fatal: failure}
	} else if err == nil {
		p.classes[handler] = handlers.Class{Overrides: reply.Class}
	}
}

// Ready also holds for a class that has killed the process, since its job is claimed only to fail with that.
func (p *PHP) Ready(handler string) bool {
	if p.mayHaveLostConnection() {
		p.Ping()
	}
	return p.Current() != nil || p.classes[handler].Fatal != nil
}

// mayHaveLostConnection is for a child that has been busy with jobs of other kinds, which tell it nothing of PHP's connections.
func (p *PHP) mayHaveLostConnection() bool {
	process := p.Current()
	if process == nil {
		return false
	}
	return time.Since(process.CheckedAt()) > connectionTrust || p.metOutageSince(process.CheckedAt())
}

// ReadyForAny reports whether any handler is Ready.
func (p *PHP) ReadyForAny() bool {
	if p.Current() != nil {
		return true
	}
	for handler := range p.classes {
		if p.Ready(handler) {
			return true
		}
	}
	return false
}

// Run has the plugin run the job.
func (p *PHP) Run(task Task) Return {
	if fatal := p.classes[task.Handler.Name].Fatal; fatal != nil {
		delete(p.classes, task.Handler.Name) // a deploy may mend it before the next attempt
		return failed(fatal)
	}
	ran := task.Books.RunHandler(task.Run, task.Policy)
	return Return{Ending: ran.Ending, Working: ran.Working, Wait: ran.Wait}
}

// Ping has the process check its connections, which may have been dropped while it was idle. If so, it is no longer Current.
func (p *PHP) Ping() { _, _ = p.ask(plugin.Request{Op: plugin.OpPing}) }

func (p *PHP) ask(request plugin.Request) (*plugin.Reply, error) {
	process := p.Current()
	if process == nil {
		return nil, errors.New("the PHP process is gone")
	}
	ctx, cancel := context.WithTimeoutCause(context.Background(), p.askTimeout,
		&jobs.Failure{Message: "loading the handler's class timed out", Class: jobs.ClassTimeout})
	defer cancel()
	return plugin.Call(ctx, process, request, nil)
}

func (p *PHP) resident() int64 {
	if process := p.Current(); process != nil {
		return process.Resident()
	}
	return 0
}

// lastHeap is the heap of the last process that was usable.
func (p *PHP) lastHeap() int64 {
	if process := p.Current(); process != nil {
		p.heap = process.Heap()
	}
	return p.heap
}
