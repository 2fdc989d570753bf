package php

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
)

// Request is one operation for the adapter.
type Request struct {
	// Header is sent as a line of JSON, of which the host reads two keys. payload_size must give the length of
	// Payload, if it has any. lock_name names a lock for $wpdb to hold, by which a dead job's connection is found.
	Header  any
	Payload []byte
	// JobID is the job that what PHP prints is logged under, or zero to leave that as it is.
	JobID uint64
}

// Condition is what the host adds to every reply. An adapter's reply type embeds it.
type Condition struct {
	Heap    int64 `json:"heap"`
	Dropped bool  `json:"dropped"` // a connection is gone, so the process must be replaced
}

func (c Condition) condition() Condition { return c }

// message is a line from a process that is doing an operation.
type message[Question, Reply any] struct {
	Question *Question     `json:"question"`
	Reply    *Reply        `json:"reply"`
	Dying    *jobs.Failure `json:"dying"`
}

// Call does one operation, and answers the questions that the adapter asks on the way. If the process
// dies, or ctx ends and it is killed, it cannot be used again, and the error is a *jobs.Failure or the context's cause.
func Call[Reply interface{ condition() Condition }, Question, Answer any](
	ctx context.Context, p *Process, request Request, answer func(*Question) Answer,
) (*Reply, error) {
	stopWatching := context.AfterFunc(ctx, p.process.KillGroup)
	defer stopWatching()
	if request.JobID != 0 {
		p.output.Begin(request.JobID)
	}
	p.send(request.Header, request.Payload)
	for {
		m, err := receive[message[Question, Reply]](p)
		switch {
		case m.Question != nil && answer != nil:
			p.send(answer(m.Question), nil)
		case m.Reply != nil:
			p.output.Flush()
			condition, beingKilled := (*m.Reply).condition(), !stopWatching()
			p.heap, p.spent = condition.Heap, condition.Dropped || beingKilled
			p.checkedAt = time.Now()
			return m.Reply, nil
		default:
			return nil, p.causeOfDeath(ctx, m.Dying, err)
		}
	}
}

// smallPayload is the size below which a payload is copied behind its header, to save a write.
const smallPayload = 4096

// send drops errors: a process that cannot be written to is dead, and the next receive says how.
func (p *Process) send(header any, payload []byte) {
	line, _ := json.Marshal(header)
	line = append(line, '\n')
	if len(payload) < smallPayload {
		line, payload = append(line, payload...), nil
	}
	_, err := p.in.Write(line)
	if err == nil && len(payload) > 0 {
		_, _ = p.in.Write(payload)
	}
}

func receive[Message any](p *Process) (Message, error) {
	var m, none Message
	if !p.lines.Scan() {
		return none, errors.New("its pipe closed")
	}
	if err := json.Unmarshal(p.lines.Bytes(), &m); err != nil {
		return none, fmt.Errorf("it wrote something else than a message to its pipe: %w", err)
	}
	return m, nil
}

// causeOfDeath kills what is left of the process. reported is the cause that PHP gave as it died, if it could.
func (p *Process) causeOfDeath(ctx context.Context, reported *jobs.Failure, readErr error) error {
	ending := fmt.Sprint(readErr)
	if reported == nil {
		select {
		case <-p.process.Exited():
			ending = p.process.Ending()
		case <-time.After(exitLag):
		}
	}
	printed := p.kill()
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case reported != nil:
		reported.Trace = printed
		return reported
	}
	return &jobs.Failure{Message: "PHP died during the job: " + ending, Class: jobs.ClassCrash, Trace: printed}
}
