package report

import (
	"cmp"
	"encoding/json"
	"strings"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/pauses"
)

// This file has the rows of the reports. They use the same words for every source, and a nil pointer is NULL.
// A source without queues is one queue, of its own name, and whatever names a job's code, such as a hook, is its handler.

// The statuses of a job. A source need not have them all.
const (
	Pending    = "pending"
	Processing = "processing"
	Completed  = "completed"
	Failed     = "failed"
	Buried     = "buried"
	Canceled   = "canceled"
)

// Statuses lists them.
func Statuses() []string { return []string{Pending, Processing, Completed, Failed, Buried, Canceled} }

// StatusAsTyped disregards case and spaces, and takes either spelling of Canceled.
func StatusAsTyped(text string) string {
	return strings.Replace(strings.ToLower(strings.TrimSpace(text)), "cancelled", Canceled, 1)
}

// Place is the site that a row is of, in a report on a network.
type Place struct {
	SiteID uint64 `json:"site_id,omitempty"`
	Site   string `json:"site,omitempty"`
}

// PlaceOf is the zero value for the zero site.
func PlaceOf(site jobs.Site) Place { return Place{SiteID: site.ID, Site: site.URL} }

// SetPlace is for the rows that embed one.
func (p *Place) SetPlace(place Place) { *p = place }

// QueueStatus counts the jobs of one queue.
type QueueStatus struct {
	Place
	Queue      string `json:"queue"`
	Pending    int64  `json:"pending"`
	Claimable  int64  `json:"claimable"`
	Delayed    int64  `json:"delayed"`
	OverBudget int64  `json:"over_budget"`
	Processing int64  `json:"processing"`
	Completed  int64  `json:"completed"`
	Failed     int64  `json:"failed"`
	Buried     int64  `json:"buried"`
	Paused     bool   `json:"paused"`
	OldestS    *int64 `json:"oldest_s"` // how long the oldest claimable job has been due
	Source     string `json:"source"`
	// PausedHandlers has the names that are paused in its source, with commas between.
	PausedHandlers string `json:"paused_handlers,omitempty"`
	// IsQueuePaused leaves out a pause of the whole source. PausedNames is PausedHandlers with BetweenPauses, since a name may have a comma.
	IsQueuePaused bool   `json:"-"`
	PausedNames   string `json:"-"`
	// WaitingID is one of the claimable jobs, and as a rule the oldest.
	WaitingID uint64 `json:"-"`
}

// BetweenPauses is in no name.
const BetweenPauses = "\x00"

// NotePauses takes those of its source.
func (q *QueueStatus) NotePauses(list pauses.List) {
	var names []string
	for _, pause := range list {
		names = append(names, pause.Name)
	}
	q.Paused, q.PausedHandlers = q.Paused || pauses.HasAll(list), strings.Join(names, ",")
	q.PausedNames = strings.Join(names, BetweenPauses)
}

// GivenUp counts the jobs that are buried or failed.
func (q QueueStatus) GivenUp() int64 { return q.Buried + q.Failed }

// JobSummary is a job in a list.
type JobSummary struct {
	Place
	ID        uint64 `json:"id"`
	Queue     string `json:"queue"`
	Handler   string `json:"handler"`
	Status    string `json:"status"`
	Attempts  int64  `json:"attempts"`
	Priority  int64  `json:"priority"`
	CreatedAt string `json:"created_at"`
	Source    string `json:"source"`
	// Error is the start of the last one, unless the job has completed since.
	Error    *string `json:"error_message"`
	FailedAt *string `json:"failed_at"`
	// Payload is its start, made readable.
	Payload string `json:"payload"`
	Stamp   uint32 `json:"-"`
}

// State is how it stands.
func (j JobSummary) State() State { return State{j.Status, j.Stamp} }

// FailureGroup is the buried or failed jobs of one handler whose errors differ only in their numbers.
type FailureGroup struct {
	Source, Status, Handler string
	// Shape is what the errors' first lines have in common, and Example the start of one. Differs says that not all begin so.
	Shape, Example string
	Differs        bool
	Count          int64
	First, Last    string
	// MayRetry is false if a retry would refuse them all.
	MayRetry bool
	// NewestID is the last to have failed, on the site of Place. Sites counts those that have any.
	NewestID uint64
	Place
	Sites int
}

// Job is a job's whole row.
type Job struct {
	ID          uint64     `json:"id"`
	Queue       string     `json:"queue"`
	Handler     string     `json:"handler"`
	Status      string     `json:"status"`
	Priority    int64      `json:"priority"`
	Attempts    int64      `json:"attempts"`
	MaxAttempts int64      `json:"max_attempts"`
	CreatedAt   string     `json:"created_at"`
	AvailableAt string     `json:"available_at"`
	ReservedAt  *string    `json:"reserved_at"`
	CompletedAt *string    `json:"completed_at"`
	FailedAt    *string    `json:"failed_at"`
	WorkflowID  *uint64    `json:"workflow_id"`
	StepIndex   *int64     `json:"step_index"`
	DependsOn   *uint64    `json:"depends_on"`
	BatchID     *uint64    `json:"batch_id"`
	Group       *string    `json:"concurrency_group"`
	GroupLimit  *int64     `json:"concurrency_limit"`
	Cost        int64      `json:"cost_units"`
	Heartbeat   *MaybeJSON `json:"heartbeat_data"`
	Error       *string    `json:"error_message"`
	Payload     string     `json:"payload"`
	Source      string     `json:"source"`
	// ActionGroup is an action's group, and Schedule the name of an event's recurrence.
	ActionGroup *string `json:"group,omitempty"`
	Schedule    *string `json:"schedule,omitempty"`
	UniqueKey   *string `json:"unique_key,omitempty"`
	// ReadablePayload is set if the payload is not JSON.
	ReadablePayload string `json:"-"`
	Stamp           uint32 `json:"-"`
}

// State is how it stands.
func (j Job) State() State { return State{j.Status, j.Stamp} }

// Readable is its payload, for people.
func (j Job) Readable() string { return cmp.Or(j.ReadablePayload, Unescaped(j.Payload)) }

// RunningJob is a job in processing, in any pool or in one of the site's own runners.
type RunningJob struct {
	Place
	jobs.Ref
	Queue, Handler string
	Attempt        int
	// Heartbeat is the JSON of its last heartbeat, if there is one and it is short.
	Heartbeat []byte
	// ForS and Context are from the log row of its start, where the source has one.
	ForS    *int64
	Context *MaybeJSON
	// Pool is the key of the pool that has it, where its claim says so.
	Pool *uint64
}

// Burial is a job that has been given up. It is for the open page, and so has no error.
type Burial struct {
	Place
	jobs.Ref
	Queue, Handler string
	AgoS           int64
}

// MaybeJSON is a column that is meant to hold JSON. Not every server or table enforces that.
type MaybeJSON string

// Value is a json.RawMessage, or else the text as a string.
func (m MaybeJSON) Value() any {
	if json.Valid([]byte(m)) {
		return json.RawMessage(m)
	}
	return string(m)
}

// MarshalJSON writes the Value.
func (m MaybeJSON) MarshalJSON() ([]byte, error) { return json.Marshal(m.Value()) }

// BuriedNow is the jobs that are buried or failed.
type BuriedNow struct {
	Total  int64
	Latest []Burial
}

// LatestBurials is the most that a BuriedNow lists.
const LatestBurials = 8

// Backlog is the jobs that wait, for a pool's metrics. Each list is nil while the database does not answer.
type Backlog struct {
	// Served is the pool's own queues, as they were Age ago. Unserved is those that no pool serves.
	Served, Unserved []QueueStatus
	Age              time.Duration
}

// Work is work that a machine did.
type Work struct {
	Jobs      int64 `json:"jobs"`
	Failed    int64 `json:"failed"`
	WorkingUS int64 `json:"working_us"`
	WaitingUS int64 `json:"waiting_us"`
	QueuedS   int64 `json:"queued_s"`
}
