package queuety

import (
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/source"
	"github.com/queuety-pool/queuety-pool/internal/sources/names"
	"github.com/queuety-pool/queuety-pool/internal/sources/queuety/handlers"
	"github.com/queuety-pool/queuety-pool/internal/sources/queuety/plugin"
	"github.com/queuety-pool/queuety-pool/internal/wire"
)

// This file gets a child's PHP process and its resident handlers ready for a job of Queuety's, of whatever kind.

func (w *childWork) PHPUse() source.PHPUse {
	return source.PHPUse{Adapter: plugin.Adapter, BootsBeforeJob: true}
}

func (w *childWork) Residents() source.Residents { return w.runners.Residents }

// Prepare gets a process that is fit for a job of the offer's handler, and has it load the class. It also finds
// a connection that PHP has lost while it was idle.
func (w *childWork) Prepare(offer *wire.Offer) bool {
	handler := offer.Handler
	w.preparedFor = &handler
	if residents := w.runners.Residents; residents.IsAwaited(handler) {
		w.child.WhileBeating(func() { residents.Await(handler) })
	}
	if !w.hasSite() {
		return true
	}
	site, jobWasThereAt := w.child.PHP, time.Now()
	if site.MustReplace(names.Queuety, handler) {
		site.Replace()
	}
	if !w.hasPlugin() {
		return false
	}
	process := site.Current()
	isFit := w.tryPHP(handler)
	// What a process lacks may have come since it booted, together with the job.
	mayBeBehind := process != nil && process.Boot.Began.Before(jobWasThereAt)
	if !isFit && mayBeBehind && site.Renews() {
		site.Outdate()
		site.Replace()
		if w.hasPlugin() {
			w.tryPHP(handler)
		}
	}
	return w.hasPlugin()
}

// hasPlugin is false once a boot has found the plugin gone, and the child has turned to another source.
func (w *childWork) hasPlugin() bool { return w.child.PHP.Adapter() == plugin.Adapter }

// tryPHP reports whether the process has its connections, and the handler's class if that is PHP.
func (w *childWork) tryPHP(handler string) (isFit bool) {
	site := w.runners.PHP
	resolved, _ := w.runners.Resolve(handler)
	if resolved.Kind == handlers.PHP {
		site.Describe(handler)
	} else {
		site.Ping()
	}
	class, _ := site.Class(handler)
	process := site.Current()
	return process != nil && process.Condition().Altered == "" && !class.Missing
}

// needsPreparing reports whether a job of the handler must wait for Prepare. It is quick, since the job's row is locked.
func (w *childWork) needsPreparing(handler string) bool {
	if w.preparedFor != nil && *w.preparedFor == handler {
		return false
	}
	_, runner := w.runners.Resolve(handler)
	// A class that was missing may have come since.
	if class, isDescribed := runner.Class(handler); !isDescribed || class.Missing || w.runners.Residents.IsAwaited(handler) {
		return true
	}
	return w.hasSite() && w.child.PHP.MustReplace(names.Queuety, handler)
}

// MayFollow is false after a unique job, whose row a caller's transaction may hold. To wait for that with the next
// job locked would keep that job, and could deadlock the caller.
func (w *childWork) MayFollow(last *source.Ran, _ *wire.Offer) bool { return !last.Job.IsUnique }

func (w *childWork) MayClaim() bool { return !w.hasSite() || w.runners.PHP.ReadyForAny() }

func (w *childWork) MayRun(job *jobs.Job) bool {
	w.handler, w.runner = w.runners.Resolve(job.Handler)
	return w.runner.Ready(job.Handler)
}
