// Package wire is what the parent and a child say to each other: one JSON object per line.
//
// A change to any of it needs a new Protocol.
package wire

import (
	"encoding/json"
	"log/slog"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/database"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/sites"
)

// FD is the child's end of the socket, and Marker the variable that says that it has one.
const (
	FD     = 3
	Marker = "QUEUETY_POOL_CHILD"
)

// Down is a message from the parent.
type Down struct {
	Start *Start `json:"start,omitempty"`
	// Offer answers Done, or wakes an idle child. One without ids says to settle alone.
	Offer *Offer `json:"offer,omitempty"`
	// Stop says to finish the job, claim no other and exit.
	Stop bool `json:"stop,omitempty"`
	End  *End `json:"end,omitempty"`
	// SiteChanged says that the PHP processes which have begun to boot by now are to get no more jobs.
	SiteChanged bool `json:"site_changed,omitempty"`
}

// Start configures a child. It travels here so that no secret is in an argument or a variable.
type Start struct {
	Protocol Protocol `json:"protocol"`
	// Owner travels as text. A child that knows of no Protocol cannot read that, and so leaves before it has connected or loaded the site.
	Owner       uint64            `json:"Owner,string"`
	Database    database.Location `json:"Database"`
	Policy      jobs.Policy       `json:"Policy"`
	Budgets     jobs.Budgets      `json:"Budgets"`
	HandlersDir string            `json:"HandlersDir"`
	Site        *sites.Site       `json:"Site"`
	Isolation   sites.Isolation   `json:"isolation"`
	// LogLevel is the least that the parent logs, so that a handler's lines below it cost nothing.
	LogLevel slog.Level `json:"log_level,omitempty"`
	// Frugal is that of an Offer, until the first.
	Frugal bool `json:"frugal,omitempty"`
	// Sources is the wanted ones. A child that lacks one does not start.
	Sources jobs.Sources `json:"sources"`
	// WordPress is where the site's own tables are, if it has been asked.
	WordPress *database.Location `json:"wordpress,omitempty"`
	// Pool is the key by which the parent tells its own children's claims.
	Pool uint64 `json:"pool"`
	// First is the source that the child's first PHP process is to be booted for.
	First jobs.Source `json:"first,omitempty"`
	// Network says that offers name their sites, and that no PHP is to be booted before the first.
	Network bool `json:"network,omitempty"`
	// Bundles is set in a pool that may offer them. The child then has a Journal.
	Bundles   *Bundles  `json:"bundles,omitempty"`
	Residents Residents `json:"residents,omitzero"`
	// HandlerWait is how long a due job is left for another pool, if the child lacks its handler.
	HandlerWait time.Duration `json:"handler_wait,omitempty"`
	// IsBrief says that the pool ends when it has nothing to do, and so cannot watch whether another takes such jobs.
	IsBrief bool `json:"brief,omitempty"`
}

// Residents is the executables that stay running.
type Residents struct {
	Names []string                `json:"names"`
	Waits map[string]ResidentWait `json:"waits"`
}

// ResidentWait is how long a child waits for one to start, before it says that it is ready.
type ResidentWait string

// The waits.
const (
	WhileQuick ResidentWait = "while quick" // one that hangs must not keep the other handlers' jobs waiting
	UntilTried ResidentWait = "until tried" // until it has started or has failed to
	OrFail     ResidentWait = "or fail"     // the same, and the child fails with it
)

// Bundles is what a child needs for those.
type Bundles struct {
	// MaxMemory is the Memory from which it starts no further job of one, since it is about to be replaced.
	MaxMemory int64 `json:"max_memory"`
}

// Offer is a job to claim, then others to try if another pool has taken it.
type Offer struct {
	IDs []uint64 `json:"ids,omitempty"`
	// Followers is jobs to claim in a bundle with the only one of IDs.
	Followers []uint64 `json:"followers,omitempty"`
	// LogContext is the JSON for log rows, sent when it has changed.
	LogContext string `json:"context,omitempty"`
	// Ceiling is the resident size at which this child would have used up the pool's headroom.
	Ceiling int64 `json:"ceiling,omitempty"`
	// Handler is that of the first job, so that PHP can be made ready for it before any row is locked.
	Handler string `json:"handler,omitempty"`
	// Frugal says that there is no room or no use for a PHP process that is booted ahead.
	Frugal bool `json:"frugal,omitempty"`
	// Source is that of the jobs, and Terms whatever else its driver must know of them.
	Source jobs.Source     `json:"source"`
	Terms  json.RawMessage `json:"terms,omitempty"`
	// Site is that of the jobs in a network, sent when it has changed.
	Site *Site `json:"site,omitempty"`
	// BootPatience, unless it is zero, is how long to wait for that site's boot before leaving it to finish alone.
	BootPatience time.Duration `json:"boot_patience,omitempty"`
	// Printed answers a Done that says Failed. It is the end of what the child itself has printed during that job, which only the parent can read.
	Printed string `json:"printed,omitempty"`
}

// End ends a running job: with a failure, or else with its attempt refunded. One for no job ends a bundle, whose running job is then Alone.
type End struct {
	SiteID  uint64        `json:"site_id,omitempty"`
	Source  jobs.Source   `json:"source"`
	JobID   uint64        `json:"job_id"`
	Failure *jobs.Failure `json:"failure,omitempty"`
	// Result is that of an abandoned job which had one.
	Result *jobs.Result `json:"result,omitempty"`
	// Unwritten says that it is abandoned because the database did not take a write.
	Unwritten bool `json:"unwritten,omitempty"`
}

// Up is a message from a child.
type Up struct {
	Ready      *Ready `json:"ready,omitempty"`
	BootFailed string `json:"boot_failed,omitempty"`
	// Mismatch says that BootFailed is about the worker program's build, such as its Protocol.
	Mismatch bool `json:"mismatch,omitempty"`
	// InMaintenance says that BootFailed is only about an update of the site.
	InMaintenance bool `json:"in_maintenance,omitempty"`
	// Done says that the handler has returned, and asks for the next offer.
	Done   *Done   `json:"done,omitempty"`
	Report *Report `json:"report,omitempty"`
	Beat   *Beat   `json:"beat,omitempty"`
	// Abandon says that the child exits and the parent must settle: a Go handler will not return, or a result cannot be written.
	Abandon *End `json:"abandon,omitempty"`
	// Leaving gives the reason for a planned exit that the parent did not ask for.
	Leaving string `json:"leaving,omitempty"`
	Log     *Log   `json:"log,omitempty"`
	// Renewing says that the child replaces its PHP process, and wants no offer until Renewed. One that is on its way is still answered.
	Renewing bool    `json:"renewing,omitempty"`
	Renewed  *Memory `json:"renewed,omitempty"`
	// Site comes before the answer to the offer for which the site was booted.
	Site      *SiteNews     `json:"site,omitempty"`
	Alone     *Alone        `json:"alone,omitempty"`
	Residents *ResidentNews `json:"residents,omitempty"`
}

// ResidentNews is sent whenever Down or AnyIsSlow has changed.
type ResidentNews struct {
	// Down is the handlers that have failed to start in the child, or are slow to.
	Down      []string `json:"down"`
	AnyIsSlow bool     `json:"slow"`
	// Size is that of those which have started.
	Size int64 `json:"size"`
}

// Alone says that a job of the child's bundle is the last to run, and from now on is like a job that was claimed alone.
// A Report follows once the others are settled.
type Alone struct {
	Job jobs.Candidate `json:"job"`
	// For is how long it has been running.
	For time.Duration `json:"for"`
}

// The reasons for Leaving. They are also reasons for an exit in the log and the metrics.
const (
	LostPHP   = "runner_lost" // it has no PHP process that can be used
	Signalled = "signalled"   // someone other than the parent has told it to stop
)

// Ready says that the child is connected and its site is loaded.
type Ready struct {
	Protocol   Protocol `json:"protocol"`
	GoHandlers []string `json:"go_handlers,omitempty"`
	Resident   int64    `json:"resident"` // the size of the child with its PHP process and its resident handlers
	Memory     Memory   `json:"memory"`
}

// Memory is what WORKER_MAX_MEMORY is checked against, in bytes.
type Memory struct {
	Go  int64 `json:"go"`            // the child's resident size
	PHP int64 `json:"php,omitempty"` // the heap of its PHP process
	// Growth is the most that a resident handler has grown by. What one needs from the start is no sign of a leak.
	Growth int64 `json:"growth,omitempty"`
}

// Most is the largest part.
func (m Memory) Most() int64 { return max(m.Go, m.PHP, m.Growth) }

// Done is the state that a job left the child in.
type Done struct {
	Memory Memory `json:"memory"`
	// KeepsTurn says that the job has not begun, and that the one behind it must not start before it is back in its place.
	KeepsTurn bool `json:"keeps_turn,omitempty"`
	Failed    bool `json:"failed,omitempty"`
	// Connection is that of its PHP process, if that can run another job, such as one that it has stored.
	Connection uint64 `json:"connection,omitempty"`
	// Earlier is how many jobs of a bundle have run before this one.
	Earlier int `json:"earlier,omitempty"`
}

// Report is what one commit did.
type Report struct {
	Finished *jobs.Finished `json:"finished,omitempty"`
	// Members is the jobs of a bundle that it has settled, besides Finished.
	Members []jobs.Finished `json:"members,omitempty"`
	// TurnedAway is the job that the child holds, if a rate limit has put it off after it was claimed.
	TurnedAway *jobs.Deferral `json:"turned_away,omitempty"`
	// Answer is set if the commit has dealt with an offer.
	Answer *Answer `json:"answer,omitempty"`
}

// Answer is what came of an offer.
type Answer struct {
	Verdict Verdict `json:"verdict"`
	// Job goes with Claimed, and Deferral with Deferred.
	Job      *jobs.Candidate `json:"job,omitempty"`
	Deferral *jobs.Deferral  `json:"deferral,omitempty"`
	// Boot is what it has cost to boot a process for the offer, if none was ready.
	Boot time.Duration `json:"boot,omitempty"`
	// Bundled is the jobs that it has claimed, if that is more than one, and Gone the followers that nobody can claim any more.
	Bundled []uint64 `json:"bundled,omitempty"`
	Gone    []uint64 `json:"gone,omitempty"`
}

// Verdict is the kind of an Answer.
type Verdict string

// The verdicts.
const (
	Claimed  Verdict = "claimed"
	Deferred Verdict = "deferred" // a limit keeps the job from starting yet
	Declined Verdict = "declined" // the offer was not tried
	Gone     Verdict = "gone"     // none of its jobs can be claimed any more
)

// Claims reports whether the answer, which may be nil, is Claimed.
func (a *Answer) Claims() bool { return a != nil && a.Verdict == Claimed }

// Beat shows that a child with a claim is alive.
type Beat struct {
	// Age is how much of its lease is used up.
	Age time.Duration `json:"age,omitempty"`
	// Error is a database error that the child is waiting out; it has no job running.
	Error string `json:"error,omitempty"`
	// Permanent says that waiting will not mend it.
	Permanent bool `json:"permanent,omitempty"`
}
