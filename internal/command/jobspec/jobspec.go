// Package jobspec reads jobs as people write them: in flags, and in JSON Lines.
package jobspec

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/timetext"
	"github.com/queuety-pool/queuety-pool/store"
)

// Field is something that can be said of a job, besides its handler and queue.
type Field struct {
	Name, Help string
	Set        func(job *store.Job, text string) error
}

// Flag is the field's flag without its dashes.
func (f Field) Flag() string { return strings.ReplaceAll(f.Name, "_", "-") }

// Fields lists the fields.
var Fields = []Field{
	{"payload", "the payload, as `JSON`", func(job *store.Job, text string) error {
		job.Payload = []byte(text)
		return nil
	}},
	{"priority", "`0-3`, or low, normal, high or urgent; higher runs first (default 0)", func(job *store.Job, text string) error {
		job.Priority = slices.Index([]string{"low", "normal", "high", "urgent"}, strings.ToLower(strings.TrimSpace(text)))
		isNamed := job.Priority >= 0
		if isNamed {
			return nil
		}
		return whole(&job.Priority, text, 0)
	}},
	{"delay", "`SECONDS` before it may run, or a time such as 5m", func(job *store.Job, text string) (err error) {
		job.Delay, err = timetext.Parse(text, time.Second)
		return err
	}},
	{"at", "the `TIME` at which it may run, such as 2030-03-01 14:30 in UTC, or with an offset such as +02:00", setAt},
	{"attempts", "at most `N` attempts (default 3)", func(job *store.Job, text string) error { return whole(&job.MaxAttempts, text, 1) }},
	{"depends_on", "the `ID` of a job that must complete first", func(job *store.Job, text string) error {
		var id int
		err := whole(&id, text, 1)
		job.DependsOn = uint64(id)
		return err
	}},
	{"group", "the `NAME` of a concurrency group", func(job *store.Job, text string) error {
		job.Group = text
		return nil
	}},
	{"limit", "at most `N` jobs of the group at once", func(job *store.Job, text string) error { return whole(&job.GroupLimit, text, 1) }},
	{"cost", "`N` cost units; 0 is free (default 1)", func(job *store.Job, text string) error {
		job.Cost = new(int)
		return whole(job.Cost, text, 0)
	}},
	{"unique", "a `KEY`; while a job of this handler and key is pending or running, print its id and add none", func(job *store.Job, text string) error {
		job.UniqueKey = text
		if strings.TrimSpace(text) == "" {
			return errors.New("want a key that is not blank") // an unset variable must not let duplicates in
		}
		return nil
	}},
	{"timeout", "`SECONDS` that an attempt may take, or a time such as 5m (default: the pool's)", func(job *store.Job, text string) (err error) {
		job.Timeout, err = timetext.Parse(text, time.Second)
		if err == nil && job.Timeout == 0 {
			return errors.New("want more than zero; one job's timeout cannot be switched off")
		}
		return err
	}},
	{"backoff", "a `LIST` of waits before each retry, such as 5,30,10m; the last repeats (default: the pool's)", setBackoff},
}

// setAt also takes a Unix time, but no number so small that it was meant as a delay.
func setAt(job *store.Job, text string) error {
	const year2001 = 1_000_000_000
	var isDate bool
	if job.At, isDate = timetext.ParseDate(text); isDate {
		return nil
	}
	seconds, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	if isUnixTime := err == nil && seconds >= year2001 && seconds < 10*year2001; !isUnixTime {
		return errors.New("want a time such as 2030-03-01 14:30 in UTC, 2030-03-01T14:30:00+02:00, or a Unix time in seconds")
	}
	job.At = time.Unix(int64(math.Ceil(seconds)), 0)
	return nil
}

// setBackoff also takes the list as JSON writes it.
func setBackoff(job *store.Job, text string) error {
	job.Backoff = nil
	list := strings.TrimSuffix(strings.TrimPrefix(strings.TrimSpace(text), "["), "]")
	for field := range strings.SplitSeq(strings.TrimSuffix(strings.TrimSpace(list), ","), ",") {
		wait, err := timetext.Parse(strings.Trim(strings.TrimSpace(field), `"`), time.Second)
		if err != nil {
			return errors.New("want waits in seconds or with a unit, such as 5,30,10m")
		}
		job.Backoff = append(job.Backoff, wait)
	}
	return nil
}

func whole(field *int, text string, least int) (err error) {
	// Data tools write the whole numbers of a column with gaps as 2.0.
	*field, err = strconv.Atoi(strings.TrimSuffix(strings.TrimSpace(text), ".0"))
	if err != nil || *field < least {
		return fmt.Errorf("want a whole number of at least %d", least)
	}
	return nil
}
