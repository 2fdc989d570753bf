// Package runners has one Runner for each kind of handler.
package runners

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/attempt"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/source"
	"github.com/queuety-pool/queuety-pool/internal/sources/queuety/feedback"
	"github.com/queuety-pool/queuety-pool/internal/sources/queuety/handlers"
	"github.com/queuety-pool/queuety-pool/internal/sources/queuety/plugin"
)

// Runner runs the jobs of one kind of handler, one at a time. One whose code runs in the child itself
// must measure each job with source.Child.Memory, as golang does: nothing else notices that the child has grown.
type Runner interface {
	// Class is what the handler's own code sets, if that is known. It is called with the job's row locked, so it must be quick.
	Class(handler string) (class handlers.Class, known bool)
	// Ready reports whether a job of the handler could start. If not, its attempt is given back.
	Ready(handler string) bool
	// Run runs the job, and returns once its code has returned or has been ended with the task's context.
	Run(task Task) Return
}

// Task is a job to run.
type Task struct {
	// Run is the job's context.
	Run     *attempt.Run
	Handler handlers.Handler
	Job     *jobs.Job
	Policy  jobs.Policy
	// Books is the job's way to the plugin.
	Books *plugin.Bookkeeper
	// Listener hears what a Go handler or an executable says while it runs.
	Listener *feedback.Listener
}

// Return is how a run ended.
type Return struct {
	jobs.Ending
	// Working is the time inside the handler, where that is less than the whole of Run. Otherwise it is zero.
	Working time.Duration
	// Wait is set if a rate limit turned the job away as it was about to start.
	Wait time.Duration
	// IsStuck says that the code is still running, and can only be stopped by ending the child.
	IsStuck bool
	// KeepsProcesses says that processes which a failed job has left are meant to stay.
	KeepsProcesses bool
}

// WentWrong reports whether the job has failed or was cut short, whether or not the plugin has made a result of that.
func (r Return) WentWrong() bool {
	return r.Result == nil || r.Result.Outcome == jobs.Retried || r.Result.Outcome == jobs.Buried
}

// Set is a child's runners.
type Set struct {
	// PHP is nil without a site.
	PHP       *PHP
	Residents *Residents

	catalog handlers.Catalog
	byKind  map[handlers.Kind]Runner
}

// New makes the runners. It starts no process. metOutageSince reports whether the child's own connection has failed since then.
func New(child *source.Child, metOutageSince func(time.Time) bool) *Set {
	s := &Set{Residents: &Residents{child: child}}
	s.catalog = handlers.Catalog{Dir: child.Start.HandlersDir, Residents: child.Start.Residents.Names, HasSite: child.PHP != nil}
	s.catalog.SetGo(slices.Collect(maps.Keys(child.Funcs)))
	s.byKind = map[handlers.Kind]Runner{
		handlers.Unknown:    unknown{},
		handlers.Go:         &golang{child: child},
		handlers.Executable: &executable{child: child},
		handlers.Resident:   s.Residents,
	}
	if child.PHP != nil {
		s.PHP = newPHP(child, metOutageSince)
		s.byKind[handlers.PHP] = s.PHP
	}
	return s
}

// Resolve returns what a name stands for, and what runs it.
func (s *Set) Resolve(name string) (handlers.Handler, Runner) {
	handler := s.catalog.Resolve(name)
	return handler, s.byKind[handler.Kind]
}

// classless is the part of a Runner whose handlers set nothing, and need nothing to be running.
type classless struct{}

func (classless) Class(string) (handlers.Class, bool) { return handlers.Class{}, true }
func (classless) Ready(string) bool                   { return true }

// unknown fails the jobs that nothing can run.
type unknown struct{ classless }

func (unknown) Run(task Task) Return {
	return failed(fmt.Errorf("unknown handler %q: no Go handler or executable has that name, and there is no site", task.Job.Handler))
}

func succeeded(job *jobs.Job, took time.Duration, peakKB int64) Return {
	return Return{Ending: jobs.Ending{Result: new(jobs.Success(job, took, peakKB))}}
}

func snoozed(job *jobs.Job, snooze jobs.Snooze, took time.Duration) Return {
	return Return{Ending: jobs.Ending{Result: new(snooze.Result(job, took))}}
}

func failed(err error) Return { return Return{Ending: jobs.Ending{Failure: attempt.FailureOf(err)}} }
