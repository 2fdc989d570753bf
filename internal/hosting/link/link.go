// Package link is what a host and its helpers say to each other, as lines of JSON on a socket that only they have.
//
// A helper is the host's own program, started as root. It becomes a user before it does anything else, and that user's other
// processes can then neither trace it nor take its descriptors. Yet the host believes a helper only about that helper's site.
package link

import (
	"encoding/json"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/linux/account"
	"github.com/queuety-pool/queuety-pool/internal/linux/memory"
	"github.com/queuety-pool/queuety-pool/internal/operator/attention"
	"github.com/queuety-pool/queuety-pool/signals"
)

// Task is what a helper is for.
type Task string

// The tasks. Only a watcher may be for more than one site.
const (
	Read    Task = "read"    // answer with a Reading
	Serve   Task = "serve"   // be the site's pool: follow Orders, and send Reports
	Watch   Task = "watch"   // give each Question an Answer
	Examine Task = "doctor"  // answer with an Exam
	Show    Task = "console" // serve the site's console on the listener that has been passed
)

// Down is a message from the host. It has one field.
type Down struct {
	Start    *Start    `json:",omitempty"`
	Order    *Order    `json:",omitempty"`
	Question *Question `json:",omitempty"`
	// Intent is that of a signal to the host.
	Intent signals.Intent `json:",omitempty"`
}

// Up is a message from a helper. It has one field.
type Up struct {
	Reading *Reading        `json:",omitempty"`
	Report  *Report         `json:",omitempty"`
	Answer  *Answer         `json:",omitempty"`
	Exam    json.RawMessage `json:",omitempty"`
	Serves  bool            `json:",omitempty"`
	Failure *Failure        `json:",omitempty"`
}

// Start is the first message.
type Start struct {
	Task Task
	User account.User
	// Flags is the pool's, and Variables all that the site's code gets beside those of its user.
	Flags, Variables map[string]string
	// Temp is the site's temporary folder. Without it the helper makes one for as long as it lasts.
	Temp string
}

// Failure is why a helper ends.
type Failure struct {
	Why string
	// IsOutage says that the database is away, and IsUpdating that the site is in maintenance mode.
	IsOutage, IsUpdating bool
}

// Reading is what a site's wp-config.php says. It has no secret.
type Reading struct {
	// Tables tells the site's from any other's, and Login changes with anything about them. Both are empty if it could not be read.
	Tables, Login string
	IsNetwork     bool
	// Files is those that the login may come from, and Stamp changes with them.
	Files []string
	Stamp string
}

// Order is all that a pool is to go by now.
type Order struct {
	// Workers is how many jobs may run, and Serial changes with it.
	Workers, Serial int
	// Room is by how much the pool may grow.
	Room memory.Headroom
	// The pool stays for a job that is due at Due, and for Linger after each job. Leave outranks both.
	Due    time.Time `json:",omitzero"`
	Linger time.Duration
	Leave  bool
}

// Phase is what a pool is doing.
type Phase string

// The phases.
const (
	Starting Phase = "starting"
	Working  Phase = "working"
	Waiting  Phase = "waiting" // for a held job, a dead pool's lease, the end of a pause, or a process that a job has left
	Idle     Phase = "idle"    // it would lose nothing by leaving
	Leaving  Phase = "leaving"
)

// ReportEvery is the longest time between two reports.
const ReportEvery = 5 * time.Second

// Report is how a pool is.
type Report struct {
	Phase Phase
	// Serial is that of the last Order that is in force. Busy is how many jobs run, and Wants how many could.
	Serial, Busy, Wants int
	// Completed and Failed count its attempts, but for those that have only looked for jobs.
	Completed, Failed int64
	// QuietAt is set as it leaves. No job that was due before then could start.
	QuietAt time.Time `json:",omitzero"`
	// Site is in a report only if it is news.
	Site *Site `json:",omitempty"`
}

// Site is what a pool has found out.
type Site struct {
	URL       string
	IsNetwork bool
	// IsSwept says that only a pool can find its jobs.
	IsSwept bool
	// Description is a discovery.Description, which the host only passes on to a watcher.
	Description json.RawMessage
}

// Matter is what a Question is about.
type Matter string

// The matters.
const (
	Look   Matter = "look"   // when does it next have a job?
	Review Matter = "review" // what needs attention?
	Stop   Matter = "stop"   // the host stops, which the site's table of pools is to show
)

// Question is about one site.
type Question struct {
	Path        string
	Matter      Matter
	Description json.RawMessage
	// QuietAt is that of its last pool, and HasPool says that one runs now.
	QuietAt time.Time `json:",omitzero"`
	HasPool bool
}

// Answer has the fields for its matter, or an Error.
type Answer struct {
	Path   string
	Matter Matter
	// IsRefusal says that the error may be this watcher's alone.
	Error     string `json:",omitempty"`
	IsRefusal bool   `json:",omitempty"`

	// Due is the time of the first job from QuietAt on. NeedsPool says that one is called for all the same, and Plugins changes with the site's.
	Due       time.Time `json:",omitzero"`
	NeedsPool bool      `json:",omitempty"`
	Plugins   string    `json:",omitempty"`

	Concerns []attention.Concern `json:",omitempty"`
}

// LongestText bounds each error and name that a site has had a part in.
const LongestText = 1000
