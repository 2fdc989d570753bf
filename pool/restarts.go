package pool

import (
	"time"

	"github.com/queuety-pool/queuety-pool/internal/pace"
)

const (
	firstPause = 50 * time.Millisecond
	// The pause doubles up to these.
	longestAfterCrash, longestAfterBootFailure = time.Second, 5 * time.Second
	// A child that has served for healthyAfter before it crashed ends a run of crashes.
	healthyAfter = 10 * time.Second
)

// restarts paces the replacement of children that fail. It never gives up.
type restarts struct {
	crashes, bootFailures int // in a row
	notBefore             time.Time
	// bootError is set from a failed start until a good one.
	bootError string
	// metMaintenance says that bootError is only about an update of the site.
	metMaintenance bool
	// mismatch is the last reason that a child has had to refuse our protocol, or we its.
	mismatch string

	everBooted bool
	bootTime   time.Duration // of the last good start
	// recycled counts the replacements that are owed a full quota.
	recycled int
	// vacatedAt is when a child has last exited, until the next is spawned.
	vacatedAt time.Time
}

func (r *restarts) failing() bool { return r.bootError != "" }

// needsRebuild says that starts fail because the worker program speaks another protocol.
func (r *restarts) needsRebuild() bool { return r.failing() && r.bootError == r.mismatch }

func (r *restarts) awaitsUpdate() bool { return r.failing() && r.metMaintenance }

func (r *restarts) noteBoot(took time.Duration) {
	r.bootError, r.bootFailures = "", 0
	r.everBooted, r.bootTime = true, took
}

func (r *restarts) noteBootFailure(now time.Time, why string, isMaintenance bool) {
	r.bootError, r.metMaintenance = why, isMaintenance
	r.bootFailures++
	r.pause(now, r.bootFailures, longestAfterBootFailure)
}

// noteCrash lets the first child of a run be replaced at once.
func (r *restarts) noteCrash(now time.Time, served time.Duration) {
	if served > healthyAfter {
		r.crashes = 0
	}
	r.crashes++
	if r.crashes > 1 {
		r.pause(now, r.crashes-2, longestAfterCrash)
	}
}

func (r *restarts) pause(now time.Time, doublings int, longest time.Duration) {
	r.notBefore = now.Add(pace.Doubled(firstPause, doublings, longest))
}
