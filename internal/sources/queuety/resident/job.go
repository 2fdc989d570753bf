package resident

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/sources/queuety/feedback"
)

// This file gives a process one job.

// Job is one to run.
type Job struct {
	// Ctx ends when the job must, and the process is then killed.
	Ctx      context.Context
	Listener *feedback.Listener
	// Begin is called once the process is at its input, and returns the job's JSON with the line's end.
	Begin func() []byte
}

// Ran is what came of it. With none of the first four, the process has died.
type Ran struct {
	// IsUntouched says that the process has read none of it.
	IsUntouched bool
	Answer      *feedback.Answer
	// Rubbish is what was wrong with a line in place of the answer.
	Rubbish error
	// EndedBy is the cause of the job's context, if that has ended first.
	EndedBy error
	// WasLeaving says that it has exited cleanly just after its last answer. Its runtime may have read this job ahead, unasked.
	WasLeaving bool
	// Ending is how the process has ended, if it has not answered.
	Ending string
	// Printed and Complaint are the ends of its standard output and error.
	Printed, Complaint string
	// AddedMemory is the most that it has grown by.
	AddedMemory int64
}

// errEndedInJob is that of a process whose job has told of its end.
var errEndedInJob = errors.New("it has ended with its job")

// run fails if the process is not fit for another job. Unless it has answered, it is then dead.
func (p *process) run(job Job) (ran Ran, unfit error) {
	if err := p.beginLine(job.Ctx, returnTime); err != nil {
		p.kill()
		if job.Ctx.Err() != nil {
			return Ran{EndedBy: context.Cause(job.Ctx)}, errEndedInJob
		}
		return Ran{IsUntouched: true}, err
	}
	ctx, release := p.whileAlive(job.Ctx)
	defer release()
	p.credit(job.Listener)
	p.hasBegunLine = false
	written := p.input.Write(ctx, job.Begin())
	id, earlier := job.Listener.Job.ID, p.lastJob
	for {
		ran.Answer, ran.Rubbish = p.awaitAnswer(ctx)
		if ran.Answer == nil || ran.Answer.JobID == 0 || ran.Answer.JobID == id {
			break
		}
		if ran.Answer.JobID != earlier {
			ran.Answer, ran.Rubbish = nil, fmt.Errorf("the handler has answered for job %d", ran.Answer.JobID)
			break
		}
		unfit = errUnasked // the last job keeps its first answer, and this one is still waited for
	}
	isUnread := p.input.Unread() == written
	switch {
	case job.Ctx.Err() != nil:
		ran, unfit = Ran{EndedBy: context.Cause(job.Ctx)}, errEndedInJob
	case isUnread:
		p.kill()
		return Ran{IsUntouched: p.input.Unread() == written, Ending: p.Ending()}, cmp.Or(ran.Rubbish, p.whyUntouched(ran))
	case ran.Answer == nil:
		unfit = errEndedInJob
	default:
		ran.AddedMemory, p.answeredAt = p.gauge.afterJob(), time.Now()
	}
	if ran.Answer == nil {
		p.kill()
		ran.Ending = p.Ending()
		ran.WasLeaving = ran.EndedBy == nil && ran.Rubbish == nil && p.Succeeded() && time.Since(p.answeredAt) < exitTime
	}
	p.lastJob, ran.Printed, ran.Complaint = id, p.stdout.Flush(), p.stderr.Flush()
	return ran, unfit
}

// whyUntouched is for a process that is dead.
func (p *process) whyUntouched(ran Ran) error {
	if ran.Answer != nil {
		return errUnasked
	}
	return p.unlessExited(nil)
}
