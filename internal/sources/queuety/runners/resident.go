package runners

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/source"
	"github.com/queuety-pool/queuety-pool/internal/sources/queuety/resident"
	"github.com/queuety-pool/queuety-pool/internal/wire"
)

// Residents runs the executables that stay running.
type Residents struct {
	classless
	child *source.Child
	// keepers does not change after Start.
	keepers map[string]*resident.Keeper
	// telling keeps the messages to the parent in order, and holds them back until keepers is complete.
	telling sync.Mutex
}

// Start starts those that no Go handler outranks, and waits for them as the parent has asked.
func (r *Residents) Start() error {
	start := r.child.Start
	r.telling.Lock()
	r.keepers = map[string]*resident.Keeper{}
	for _, name := range start.Residents.Names {
		if r.child.Funcs[name] != nil {
			r.child.Log.Warn("a Go handler has the name of a resident one, and runs its jobs", "handler", name)
			continue
		}
		r.keepers[name] = resident.Keep(resident.Config{
			Name: name, Path: filepath.Join(start.HandlersDir, name), Log: r.child.Log, Level: start.LogLevel, Changed: r.tell,
		})
	}
	r.telling.Unlock()
	for name, keeper := range r.keepers {
		if wait := start.Residents.Waits[name]; wait == wire.WhileQuick {
			keeper.Await(r.child.Stopping)
		} else if err := keeper.AwaitStart(r.child.Stopping); err != nil && wait == wire.OrFail {
			return fmt.Errorf("the resident handler %s has not started: %w", name, err)
		}
	}
	r.tell() // before the child says that it is ready
	return nil
}

func (r *Residents) tell() {
	r.telling.Lock()
	defer r.telling.Unlock()
	news := &wire.ResidentNews{}
	for name, keeper := range r.keepers {
		if keeper.IsDown() {
			news.Down = append(news.Down, name)
		}
		news.AnyIsSlow = news.AnyIsSlow || keeper.IsSlow()
	}
	news.Size, _ = r.Memory()
	r.child.Send(wire.Up{Residents: news})
}

// Stop lets them all exit.
func (r *Residents) Stop() {
	var stopping sync.WaitGroup
	for _, keeper := range r.keepers {
		stopping.Go(keeper.Stop)
	}
	stopping.Wait()
}

// Memory is the size of them all, and the most that one has grown by.
func (r *Residents) Memory() (size, growth int64) {
	for _, keeper := range r.keepers {
		ofOne, grown := keeper.Memory()
		size, growth = size+ofOne, max(growth, grown)
	}
	return size, growth
}

// Ready reports whether its process waits for a job.
func (r *Residents) Ready(handler string) bool { return r.keepers[handler].IsReady() }

// IsAwaited reports whether it is about to be ready.
func (r *Residents) IsAwaited(handler string) bool {
	keeper := r.keepers[handler]
	return keeper != nil && !keeper.IsReady() && !keeper.IsDown()
}

// Await waits for that.
func (r *Residents) Await(handler string) { r.keepers[handler].Await(r.child.Stopping) }

// Run sends the job to its process.
func (r *Residents) Run(task Task) Return {
	payload := jobs.AsDispatched(task.Job.Payload)
	if jobs.IsEmptyPayload(payload) {
		payload = []byte(jobs.EmptyPayload)
	}
	if !json.Valid(payload) {
		return failed(&jobs.Failure{Message: "the payload is not JSON, which a resident handler needs", Class: jobs.ClassHandler, Final: true})
	}
	keeper := r.keepers[task.Handler.Name]
	var began time.Time
	job := resident.Job{Ctx: task.Run, Listener: task.Listener, Begin: func() []byte {
		began = time.Now()
		task.Run.SetTimeout(task.Policy.Timeout)
		return lineOf(task, payload)
	}}
	task.Run.SetTimeout(0) // the process may still be tidying up after its last job, which is not to be charged to this one
	ran := keeper.Run(job)
	if ran.WasLeaving {
		r.child.Log.Debug("a resident handler was leaving as its job came, so its next process gets that", "handler", task.Handler.Name, "job", task.Job.ID)
		task.Run.SetTimeout(0)
		keeper.Await(task.Run)
		ran = keeper.Run(job)
	}
	said := output{printed: ran.Printed, complaint: ran.Complaint}
	switch {
	case ran.IsUntouched:
		return Return{Ending: jobs.Ending{Result: &jobs.Result{Outcome: jobs.Unstarted}}}
	case ran.Answer != nil:
		returned := judgeAnswer(task.Job, ran, time.Since(began))
		if returned.Failure != nil {
			returned.Failure.Output, returned.KeepsProcesses = said.all(), true
		}
		return returned
	case ran.EndedBy != nil:
		if failure, isFailure := errors.AsType[*jobs.Failure](ran.EndedBy); isFailure && failure.Class == jobs.ClassTimeout {
			failure.Trace = "the resident handler had not answered; an answer is a whole line on QUEUETY_FD, and must be flushed"
		}
		return said.endedBy(ran.EndedBy)
	case ran.Rubbish != nil:
		return failed(&jobs.Failure{Message: ran.Rubbish.Error(), Class: jobs.ClassHandler, Output: said.all()})
	}
	return failed(said.failure("the handler has exited without an answer: " + ran.Ending))
}

func judgeAnswer(job *jobs.Job, ran resident.Ran, took time.Duration) Return {
	answer := ran.Answer
	why := func(text *string) string {
		return jobs.CleanText(strings.TrimSpace(*cmp.Or(text, new(""))), jobs.MaxErrorText)
	}
	switch {
	case answer.Permanent != nil:
		return failed(&jobs.Failure{Message: cmp.Or(why(answer.Permanent), why(answer.Error), permanentWithoutReason), Class: jobs.ClassHandler, Final: true})
	case answer.Snooze != nil:
		return snoozed(job, *answer.Snooze, took)
	case answer.Error != nil:
		return failed(&jobs.Failure{Message: cmp.Or(why(answer.Error), "the handler has answered with an empty error"), Class: jobs.ClassHandler})
	}
	return succeeded(job, took, ran.AddedMemory>>10)
}

// lineOf has what an executable gets in its variables. The encoder leaves nothing in it that any language takes for a line's end.
func lineOf(task Task, payload []byte) []byte {
	job := task.Job
	line := struct {
		ID          uint64          `json:"id"`
		Attempt     int             `json:"attempt"`
		MaxAttempts int             `json:"max_attempts"`
		Queue       string          `json:"queue"`
		Deadline    *int64          `json:"deadline"`
		SiteID      uint64          `json:"site_id,omitempty"`
		SiteURL     string          `json:"site_url,omitempty"`
		Payload     json.RawMessage `json:"payload"`
	}{
		ID: job.ID, Attempt: job.Attempt, MaxAttempts: task.Policy.MaxAttempts, Queue: job.Queue, SiteID: job.Site.ID, SiteURL: job.Site.URL,
		Payload: payload,
	}
	if deadline, has := task.Run.EndsAt(); has {
		line.Deadline = new(deadline.Unix())
	}
	text, _ := json.Marshal(line) // the payload has been checked
	return append(text, '\n')
}
