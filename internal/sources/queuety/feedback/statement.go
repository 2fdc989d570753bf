package feedback

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/logline"
	"github.com/queuety-pool/queuety-pool/internal/timetext"
)

// statement is one line of an executable's. What it does not say is nil.
type statement struct {
	Answer
	isDone   bool
	progress []byte

	message *string
	level   slog.Level
	fields  []slog.Attr
}

func parseStatement(line []byte) (*statement, error) {
	if line[0] != '{' {
		return nil, errors.New("want one JSON object on each line")
	}
	var object map[string]json.RawMessage
	if err := json.Unmarshal(line, &object); err != nil {
		return nil, fmt.Errorf("it is not JSON: %w", err)
	}
	said, isAboutLog := &statement{}, false
	for _, key := range slices.Sorted(maps.Keys(object)) {
		name, value := strings.ToLower(strings.TrimSpace(key)), object[key]
		set, isKnown := setters[name]
		if !isKnown {
			return nil, fmt.Errorf("%.80q: unknown key; want progress, permanent, snooze, log, level or fields, or from a resident handler id, done or error", key)
		}
		if string(value) == "null" {
			continue
		}
		if err := set(said, value); err != nil {
			return nil, fmt.Errorf("%q: %w", name, err)
		}
		isAboutLog = isAboutLog || name == "level" || name == "fields"
	}
	if isAboutLog && said.message == nil {
		return nil, errors.New(`level and fields need a message, as "log"`)
	}
	return said, nil
}

var setters = map[string]func(*statement, json.RawMessage) error{
	"progress":  (*statement).setProgress,
	"id":        (*statement).setID,
	"done":      (*statement).setDone,
	"error":     (*statement).setError,
	"permanent": (*statement).setPermanent,
	"snooze":    (*statement).setSnooze,
	"log":       (*statement).setMessage,
	"level":     (*statement).setLevel,
	"fields":    (*statement).setFields,
}

func (s *statement) setProgress(value json.RawMessage) (err error) {
	s.progress, err = encode(value)
	if err != nil {
		return err
	}
	return checkProgress(s.progress)
}

func (s *statement) setID(value json.RawMessage) (err error) {
	if s.JobID, err = strconv.ParseUint(textOf(value), 10, 64); err != nil {
		return errors.New("want the id of the job")
	}
	return nil
}

func (s *statement) setDone(value json.RawMessage) error {
	if json.Unmarshal(value, &s.isDone) != nil {
		return errors.New("want true")
	}
	return nil
}

// setError takes any value, since a failure must not be lost for its form.
func (s *statement) setError(value json.RawMessage) error {
	if string(value) != "false" {
		s.Error = new(string(value))
		_ = json.Unmarshal(value, s.Error)
	}
	return nil
}

func (s *statement) setPermanent(value json.RawMessage) error {
	switch string(value) {
	case "true":
		s.Permanent = new("")
	case "false":
	default:
		if json.Unmarshal(value, &s.Permanent) != nil {
			return errors.New("want the reason, as a string")
		}
	}
	return nil
}

func (s *statement) setSnooze(value json.RawMessage) error {
	wait, err := timetext.Parse(textOf(value), time.Second)
	if err != nil || wait > jobs.LongestWait {
		return errors.New(`want seconds, or a time such as "5m", from 0 to ten years`)
	}
	s.Snooze = new(jobs.Snooze(wait))
	return nil
}

func (s *statement) setMessage(value json.RawMessage) error {
	if json.Unmarshal(value, &s.message) != nil {
		return errors.New("want the message, as a string")
	}
	return nil
}

func (s *statement) setLevel(value json.RawMessage) error {
	var isKnown bool
	s.level, isKnown = logline.Level(value)
	if !isKnown {
		return errors.New("want debug, info, warn or error")
	}
	return nil
}

func (s *statement) setFields(value json.RawMessage) error {
	var object map[string]json.RawMessage
	if json.Unmarshal(value, &object) != nil {
		return errors.New("want an object")
	}
	for _, key := range slices.Sorted(maps.Keys(object)) {
		s.fields = append(s.fields, slog.Any(key, object[key]))
	}
	return nil
}

// textOf is a string's content, or any other value as it was written, trimmed and in lower case.
func textOf(value json.RawMessage) string {
	text := string(value)
	_ = json.Unmarshal(value, &text)
	return strings.ToLower(strings.TrimSpace(text))
}
