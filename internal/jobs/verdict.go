package jobs

import (
	"context"
	"errors"
	"time"
)

// Permanent is a handler's error that no further attempt could mend.
type Permanent struct{ Err error }

func (p Permanent) Error() string { return p.Err.Error() }
func (p Permanent) Unwrap() error { return p.Err }

// Snooze is a handler's wish to run again after that time, with its attempt given back.
type Snooze time.Duration

func (s Snooze) Error() string { return "snoozed for " + time.Duration(s).String() }

// Result puts the job back.
func (s Snooze) Result(job *Job, took time.Duration) Result {
	wait := WholeSeconds(time.Duration(s))
	return Result{
		Outcome: Snoozed,
		// The table's clock drops the part of this second that has passed, and a snooze must never end early.
		DelaySeconds: wait + 1,
		// The plugin's column of events has no word for it.
		Logs: []LogRow{{Event: "debug", Attempt: &job.Attempt, DurationMS: new(took.Milliseconds()), SnoozedSeconds: &wait}},
	}
}

// SnoozeOf finds a snooze in a handler's error. A Permanent beside it outranks it.
func SnoozeOf(err error) (snooze Snooze, found bool) {
	snooze, found = errors.AsType[Snooze](err)
	if !found || IsPermanent(err) {
		return 0, false
	}
	return snooze, true
}

// IsPermanent reports whether a handler's error is, or wraps, a Permanent.
func IsPermanent(err error) bool {
	_, found := errors.AsType[Permanent](err)
	return found
}

// What a Failure is, to errors.Is, when it is the cause with which a handler's context has ended.
var (
	ErrTimeout     = errors.New("the job ran past its timeout")
	ErrCancelled   = errors.New("an operator has cancelled the job")
	ErrOutOfMemory = errors.New("the job was ended to keep memory from running out")
)

// Is matches the error of the failure's class.
func (f *Failure) Is(target error) bool {
	switch f.Class {
	case ClassTimeout:
		return target == ErrTimeout || target == context.DeadlineExceeded
	case ClassCancelled:
		return target == ErrCancelled
	case ClassMemory:
		return target == ErrOutOfMemory
	}
	return false
}
