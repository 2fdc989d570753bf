package feedback

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

// This file hears a resident handler, which has no exit status for each job, and so ends it with a line.

// Answer is such a line. One without an Error or a Verdict completes the job.
type Answer struct {
	Verdict
	Error *string
	// JobID is zero unless it names its job.
	JobID uint64
}

// AwaitAnswer hears lines up to the first answer, and is nil if they end before that. It fails for a line that
// may have been meant as one, since the handler would then wait for its next job while the pool waits for it.
func (l *Listener) AwaitAnswer(lines Lines) (*Answer, error) {
	for isLast := false; !isLast; {
		var line []byte
		line, isLast = lines.next()
		said, err := parseLine(line)
		switch {
		case err == nil && said.isAnswer():
			l.act(said)
			return said.answer(), nil
		case len(trim(line)) == 0:
		case !isAside(line):
			return nil, fmt.Errorf("the handler wrote %q to QUEUETY_FD: %w", excerpt(line), orNoAnswer(err))
		case err != nil:
			l.ignore(line, err)
		case said.JobID != 0 && said.JobID != l.Job.ID:
			l.ignore(line, errors.New("its id is not that of the running job"))
		default:
			l.act(said)
		}
	}
	return nil, nil
}

func orNoAnswer(err error) error {
	if err != nil {
		return err
	}
	return errors.New(`want an answer: "done": true, "error", "permanent" or "snooze"`)
}

func (s *statement) isAnswer() bool {
	return s.isDone || s.Error != nil || s.Verdict != Verdict{}
}

// answer allows for a language that writes every field, and so an empty error beside done.
func (s *statement) answer() *Answer {
	if s.isDone && s.Error != nil && *s.Error == "" {
		s.Error = nil
	}
	return &s.Answer
}

// isAside reports whether the line is only about progress or the log.
func isAside(line []byte) (is bool) {
	var object map[string]json.RawMessage
	_ = json.Unmarshal(trim(line), &object) // anything else has no keys
	for key := range object {
		switch strings.ToLower(strings.TrimSpace(key)) {
		case "progress", "log", "level", "fields":
			is = true
		case "id":
		default:
			return false
		}
	}
	return is
}
