package store

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
)

// Job is a job to dispatch. Only Handler is required.
type Job struct {
	Handler string
	// Payload is JSON of at most 32 MiB, which the handler gets byte for byte. Empty is stored as [], as the plugin does.
	Payload     []byte
	Queue       string        // "default" if empty
	Priority    int           // 0 to 3; higher runs first
	Delay       time.Duration // rounded up to whole seconds
	At          time.Time     // in place of Delay: when it may start, by the database's clock. A time that has passed is now
	MaxAttempts int           // 3 if zero
	DependsOn   uint64        // a job that must complete first
	Group       string        // a concurrency group
	GroupLimit  int           // how many of Group may run at once; zero is no limit
	Cost        *int          // cost units; 1 if nil, and 0 is free

	// Timeout bounds each attempt, and Backoff is the wait before each retry, of which the last repeats. Both are
	// rounded up to whole seconds, and outrank the pool's settings. They are stored beside the payload's own keys,
	// so with either, Payload must be a JSON object or empty.
	Timeout time.Duration
	Backoff []time.Duration

	// UniqueKey, unless it is empty, keeps the job from being added while one of the same handler and key is pending
	// or running. It has up to 255 characters. Letter case counts, and spaces around it do not.
	UniqueKey string
}

// ErrInvalidJob matches, by [errors.Is], the error of a job that cannot be dispatched as it was described.
// Trying that job again is of no use. Any other error is the database's, or the context's.
var ErrInvalidJob = jobs.ErrInvalid

const (
	maxUniqueKey  = 255
	farthestStart = 100 * 365 * 24 * time.Hour
)

// earliestStart is At as the table has times. It is rounded up, so that the job never starts early.
func (j *Job) earliestStart() string {
	return time.Unix(max(j.At.Add(time.Second-1).Unix(), 0), 0).UTC().Format(time.DateTime)
}

// asStored checks the job, and fills in what it leaves out.
func (j Job) asStored() (stored Job, err error) {
	// A key that is only spaces was meant to be something, and to drop it would let duplicates in.
	if j.UniqueKey != "" && strings.TrimSpace(j.UniqueKey) == "" {
		return j, errors.New("the unique key is blank")
	}
	j.Handler, j.Group, j.UniqueKey = strings.TrimSpace(j.Handler), strings.TrimSpace(j.Group), strings.TrimSpace(j.UniqueKey)
	j.Queue, j.MaxAttempts = cmp.Or(strings.TrimSpace(j.Queue), "default"), cmp.Or(j.MaxAttempts, 3)
	if len(bytes.TrimSpace(j.Payload)) == 0 {
		j.Payload = []byte(jobs.EmptyPayload)
	}
	if j.Cost == nil {
		j.Cost = new(1)
	}
	if err := j.validate(); err != nil {
		return j, err
	}
	j.Payload, err = jobs.WithPolicy(j.Payload, j.Timeout, j.Backoff)
	if len(j.Payload) > jobs.MaxPayload {
		return j, fmt.Errorf("with its timeout and backoff the payload has %d bytes; the limit is %d", len(j.Payload), jobs.MaxPayload)
	}
	return j, err
}

func (j *Job) validate() error {
	switch {
	case j.Handler == "":
		return errors.New("the handler's name is empty")
	case strings.Contains(j.Queue, ","):
		return errors.New("a job goes to one queue, so its name cannot hold a comma")
	case j.GroupLimit != 0 && j.Group == "":
		return errors.New("a limit needs a group")
	case j.Delay < 0:
		return errors.New("the delay is negative")
	case j.Delay != 0 && !j.At.IsZero():
		return errors.New("a job has a delay or a time to start at, and not both")
	case time.Until(j.At) > farthestStart:
		return fmt.Errorf("the time to start at is in the year %d; the limit is a hundred years from now", j.At.Year())
	case isBadWait(j.Timeout):
		return fmt.Errorf("the timeout is %s; want 0 to ten years", j.Timeout)
	case slices.ContainsFunc(j.Backoff, isBadWait):
		return errors.New("a wait of the backoff is negative, or longer than ten years")
	case len(j.Backoff) > jobs.MaxAttempts:
		return fmt.Errorf("the backoff has %d waits; the limit is %d", len(j.Backoff), jobs.MaxAttempts)
	case !utf8.ValidString(j.UniqueKey):
		return errors.New("the unique key is not UTF-8")
	case utf8.RuneCountInString(j.UniqueKey) > maxUniqueKey:
		return fmt.Errorf("the unique key has %d characters; the limit is %d", utf8.RuneCountInString(j.UniqueKey), maxUniqueKey)
	}
	return cmp.Or(
		jobs.CheckName("handler", j.Handler, 255), jobs.CheckName("queue", j.Queue, jobs.MaxQueueName), jobs.CheckName("group", j.Group, 191),
		checkRange("priority", j.Priority, 3), checkRange("attempts", j.MaxAttempts, jobs.MaxAttempts),
		checkRange("limit", j.GroupLimit, math.MaxUint16), checkRange("cost", *j.Cost, math.MaxInt32),
		checkPayload(j.Payload))
}

func isBadWait(wait time.Duration) bool { return wait < 0 || wait > jobs.LongestWait }

func checkRange(what string, value, limit int) error {
	if value < 0 || value > limit {
		return fmt.Errorf("%s is %d; want 0 to %d", what, value, limit)
	}
	return nil
}

func checkPayload(payload []byte) error {
	switch {
	case len(payload) > jobs.MaxPayload:
		return fmt.Errorf("the payload has %d bytes; the limit is %d", len(payload), jobs.MaxPayload)
	case !utf8.Valid(payload):
		return errors.New("the payload is not UTF-8")
	case !json.Valid(payload):
		return fmt.Errorf("the payload is not JSON: %w", json.Unmarshal(payload, new(any)))
	}
	return nil
}
