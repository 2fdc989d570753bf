// Package wordpress is the adapter of Action Scheduler and WP-Cron on the PHP host. It runs their jobs, and sees to
// one whose process could not.
package wordpress

import (
	"context"
	"embed"
	"encoding/json"
	"errors"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/database"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/php"
	"github.com/queuety-pool/queuety-pool/internal/sources/hooks/hookjob"
	"github.com/queuety-pool/queuety-pool/internal/sources/names"
)

//go:embed adapter
var adapterFiles embed.FS

// Adapter is this package's PHP half.
var Adapter = php.Adapter{Files: adapterFiles, Class: `QueuetyPool\Hooks\HooksAdapter`, DoingCron: true}

// LockAdapter is for the operations on WP-Cron's lock and option, but for OpHoldCron. They need no plugin, and must not wait for the site to load again.
var LockAdapter = php.Adapter{Files: adapterFiles, Class: Adapter.Class, DoingCron: true, CoreOnly: true}

// Findings is what the adapter says once WordPress has loaded.
type Findings struct {
	Database   *php.Database      `json:"database"`
	Tables     database.WordPress `json:"tables"`
	HasQueuety bool               `json:"has_queuety"`
	// Actions is nil without Action Scheduler.
	Actions *ActionFindings `json:"actions"`
	Cron    CronFindings    `json:"cron"`
	// ObjectCache is the same for all the sites of a network.
	ObjectCache CacheFindings `json:"object_cache"`
}

// CacheFindings is what it says of the object cache.
type CacheFindings struct {
	// IsPersistent says that a plugin has replaced WordPress's own.
	IsPersistent bool `json:"is_persistent"`
	// DropIn is the file by which a plugin does that, whether or not there is one.
	DropIn string `json:"drop_in"`
}

// ActionFindings is what it says of Action Scheduler.
type ActionFindings struct {
	Version string `json:"version"`
	// Blind is why SQL cannot tell which action is next, if it cannot.
	Blind       string `json:"blind"`
	KeepsClaims bool   `json:"keeps_claims"`
	// Runners is how many of its own the site allows at once.
	Runners int `json:"runners"`
	// After these times without a sign of life, its cleaner frees a claimed action and fails a running one. Below zero it never does.
	FreesAfterS int64 `json:"frees_after_s"`
	FailsAfterS int64 `json:"fails_after_s"`
}

// mostRunners bounds the main line and a pool's markers, where a site has lifted its limit altogether.
const mostRunners = 32

// Places is how many actions of the main line may run at once.
func (f *ActionFindings) Places() int { return min(max(f.Runners, 1), mostRunners) }

// StaleAfter is how long the claim of one of its own runners counts. One that nothing ever fails must not stop the queue for good.
func (f *ActionFindings) StaleAfter() time.Duration {
	if f.FailsAfterS < 0 {
		return 5 * time.Minute
	}
	return time.Duration(min(f.FailsAfterS, longestPeriodS)) * time.Second
}

// FreesAfter is negative for never.
func (f *ActionFindings) FreesAfter() time.Duration {
	return time.Duration(min(max(f.FreesAfterS, -1), longestPeriodS)) * time.Second
}

// SlowAfter is how long one of its own runners keeps the others from the next action.
func (f *ActionFindings) SlowAfter() time.Duration {
	if f.FreesAfterS < 0 {
		return max(f.StaleAfter(), time.Second)
	}
	return max(f.FreesAfter(), time.Second)
}

const longestPeriodS = 100 * 365 * 24 * 60 * 60

// CronFindings is what it says of WP-Cron.
type CronFindings struct {
	// OtherRunner is the plugin that runs the events with a daemon of its own, if one does.
	OtherRunner string `json:"other_runner"`
	// Blind is why the option does not have the events, if it does not.
	Blind string `json:"blind"`
	// WasCorrupt says that this boot has found the option unreadable, and that WordPress has replaced it.
	WasCorrupt  bool `json:"was_corrupt"`
	VisitsRunIt bool `json:"visits_run_it"`
	// LockTimeoutS is how long wp-cron.php keeps other runners out.
	LockTimeoutS int64 `json:"lock_timeout_s"`
}

// LockTimeout is LockTimeoutS.
func (f CronFindings) LockTimeout() time.Duration {
	return time.Duration(min(f.LockTimeoutS, longestPeriodS)) * time.Second
}

// What is said of findings that call for a person.
const (
	CronWasCorrupt   = "the cron option was corrupt, and WordPress has started it afresh; its single events are lost"
	NeverFreesClaims = "the site's action_scheduler_timeout_period is below zero, so a marker would outlast a pool that has died"
)

// Sources is those that the site has for a pool to run.
func (f *Findings) Sources() (sources jobs.Sources) {
	if f.HasQueuety {
		sources = append(sources, names.Queuety)
	}
	if f.Actions != nil {
		sources = append(sources, names.Actions)
	}
	if f.Cron.OtherRunner == "" {
		sources = append(sources, names.Cron)
	}
	return sources
}

// Hidden is the sources whose jobs must not be taken from what SQL shows: a plugin keeps or runs them in a way of its own.
func (f *Findings) Hidden() (sources jobs.Sources) {
	if f.Actions != nil && f.Actions.Blind != "" {
		sources = append(sources, names.Actions)
	}
	if f.Cron.Blind != "" || f.Cron.OtherRunner != "" {
		sources = append(sources, names.Cron)
	}
	return sources
}

// ErrNoWordPress is the error of a site that has loaded as something else.
var ErrNoWordPress error = &php.BootError{Refused: true, Message: "its wp-load.php does not load WordPress, which actions and events need"}

// FindingsOf reads them from a process that was started with Adapter.
func FindingsOf(process *php.Process) (findings *Findings, err error) {
	err = json.Unmarshal(process.Hello.Adapter, &findings)
	if err == nil && findings == nil {
		err = ErrNoWordPress
	}
	return findings, err
}

// The operations of a Request.
const (
	OpDescribe = "describe"  // has Hook a callback?
	OpOpen     = "open"      // tell the site that a run of Action Scheduler's queue begins
	OpHoldCron = "hold_cron" // take WP-Cron's lock; the reply's Found says whether the site's events allow that
	OpKeepCron = "keep_cron" // take it again, unless the reply says Yielded
	OpMendCron = "mend_cron" // put back what requests have undone in the option, on each of Sites
	OpFreeCron = "free_cron" // give it up, on each of Sites
	OpClean    = "clean"     // have Action Scheduler free and fail what dead runners have left
	OpPurge    = "purge"     // have it delete old actions
	OpChange   = "change"    // do an operator's Verb to Event, or else to action ID; the reply's Error says why not
	OpPutBack  = "put_back"  // schedule Event with Args, for one more run

	opAction       = "action"   // run action ID
	opBury         = "bury"     // fail it with Failure
	opComplete     = "complete" // finish it without running it
	opEvent        = "event"    // take Event out of the option, and run it
	opRetry        = "retry"    // make action ID, which has failed, pending again after DelayS
	opSweepActions = "sweep_actions"
	opSweepEvents  = "sweep_events"
	opRenewCron    = "renew_cron" // make WP-Cron's lock last another CronLockLife, if Pool holds it

	opConnect = "connect" // the reply's Found says whether the site's connections are persistent

	opLeaveInCache  = "leave_in_cache"  // store an entry under CacheKey
	opTakeFromCache = "take_from_cache" // delete it; the reply's Found says whether it was there
)

// Request is one operation.
type Request struct {
	Op   string `json:"op"`
	Hook string `json:"hook"`
	Verb string `json:"verb,omitempty"`
	ID   uint64 `json:"id,omitempty"`
	// Status and Stamp are what the action of an OpChange must still have under its row's lock. See operator.State.
	Status string `json:"status,omitempty"`
	Stamp  uint32 `json:"stamp,omitempty"`
	// Claim is the one of Action Scheduler's that the action must still have.
	Claim    uint64            `json:"claim,omitempty"`
	Event    *hookjob.EventKey `json:"event,omitempty"`
	Replaces jobs.Sources      `json:"replaces,omitempty"`
	Failure  *jobs.Failure     `json:"failure,omitempty"`
	// Args is an event's, serialized and in base64.
	Args   string `json:"args,omitempty"`
	DelayS int64  `json:"delay_s,omitempty"`
	// At is the Unix time to which an OpChange moves an event.
	At int64 `json:"at,omitempty"`
	// TakesCronLock has OpHoldCron done before the event.
	TakesCronLock bool `json:"takes_cron_lock,omitempty"`
	// TurnLock is the named lock that the process is to hold after the event. It needs no quoting.
	TurnLock string `json:"turn_lock,omitempty"`
	// Pool is the key of the pool that holds WP-Cron's lock, or frees it.
	Pool uint64 `json:"pool,omitempty,string"`
	// LockTimeoutS is that of CronFindings, which a process of LockAdapter may not know.
	LockTimeoutS int64    `json:"lock_timeout_s,omitempty"`
	Sites        []uint64 `json:"sites,omitempty"`
	// WithBarrier has OpHoldCron or OpKeepCron write the option too, to mend it and renew its barrier: see the host's CronBarrier.php.
	WithBarrier bool   `json:"with_barrier,omitempty"`
	CacheKey    string `json:"cache_key,omitempty"`
	// Inquiry, SetsUp and LockName are the host's: see php.Request.
	SetsUp   bool   `json:"sets_up,omitempty"`
	Inquiry  bool   `json:"inquiry,omitempty"`
	LockName string `json:"lock_name,omitempty"`
}

// Reply ends an operation.
type Reply struct {
	php.Condition
	// Missing says that the hook has no callback.
	Missing bool `json:"missing"`
	// Unbegun says that the statement which marks an action as in progress has failed, so no callback has run. It may have taken effect.
	Unbegun bool `json:"unbegun"`
	// Returned says that the job's callbacks have run to their end.
	Returned bool `json:"returned"`
	// Completed says that Action Scheduler has then marked the action so.
	Completed bool `json:"completed"`
	// Found says that an event has been taken, or that a sweep has found work.
	Found bool `json:"found"`
	// Yielded says that nothing was done, since the site's own runner has WP-Cron's lock.
	Yielded bool `json:"yielded"`
	// Error is what the job has failed with, and Escaped what the code around it has thrown.
	Error   string `json:"error"`
	Escaped string `json:"escaped"`
	// Unrepeated is why the next run of a recurring action could not be stored.
	Unrepeated string `json:"unrepeated"`
	// Trace is that of Error.
	Trace string `json:"trace"`
	// Blind is that of ActionFindings, during a run of the queue.
	Blind string `json:"blind"`
}

// Ask has the adapter do an operation that is for no job. What escapes from it is an error too.
func Ask(ctx context.Context, process *php.Process, request Request) (*Reply, error) {
	request.Inquiry, request.SetsUp = true, request.Op == OpOpen
	onlyLooks := request.Op == OpDescribe
	reply, err := call(ctx, process, php.Request{Header: &request, RunsNoSiteCode: onlyLooks})
	if err == nil && reply.Escaped != "" {
		err = errors.New(reply.Escaped)
	}
	return reply, err
}

func call(ctx context.Context, process *php.Process, request php.Request) (*Reply, error) {
	return php.Call[Reply, struct{}, struct{}](ctx, process, request, nil)
}
