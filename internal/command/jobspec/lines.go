package jobspec

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/store"
)

const longestLine = jobs.MaxPayload + 1<<16

// Lines reads one job from each line that is not blank.
type Lines struct {
	// Number is the line being read, or zero before the first and after the last.
	Number   int
	scanner  *bufio.Scanner
	defaults store.Job
}

// NewLines reads jobs that take from defaults whatever they leave out.
func NewLines(in io.Reader, defaults store.Job) *Lines {
	scanner := bufio.NewScanner(transform.NewReader(in, unicode.BOMOverride(transform.Nop)))
	scanner.Buffer(nil, longestLine)
	scanner.Split(splitLines())
	return &Lines{scanner: scanner, defaults: defaults}
}

// splitLines is bufio.ScanLines, but does not search a long line from its start again after each read.
func splitLines() bufio.SplitFunc {
	searched := 0
	return func(data []byte, atEOF bool) (int, []byte, error) {
		if !atEOF && bytes.IndexByte(data[searched:], '\n') < 0 {
			searched = len(data)
			return 0, nil, nil
		}
		searched = 0
		return bufio.ScanLines(data, atEOF)
	}
}

// All yields the jobs. An error in one is a jobs.InvalidJob.
func (l *Lines) All(yield func(store.Job, error) bool) {
	for l.Number = 1; l.scanner.Scan(); l.Number++ {
		if line := bytes.TrimSpace(l.scanner.Bytes()); len(line) > 0 {
			job, err := l.parse(line)
			if !yield(job, jobs.Invalid(err)) {
				return
			}
		}
	}
	switch err := l.scanner.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		yield(store.Job{}, jobs.Invalid(fmt.Errorf("it is too long; a payload's limit is %d bytes", jobs.MaxPayload)))
	case err != nil:
		yield(store.Job{}, err)
	default:
		l.Number = 0
	}
}

func (l *Lines) parse(line []byte) (store.Job, error) {
	job := l.defaults
	job.Delay, job.At = 0, time.Time{}
	if !utf8.Valid(line) {
		return job, errors.New("it is not UTF-8")
	}
	if line[0] != '{' {
		return job, errors.New("want one JSON object on each line")
	}
	var given object
	if err := json.Unmarshal(line, &given); err != nil {
		return job, fmt.Errorf("it is not JSON: %w", err)
	}
	values := map[string]json.RawMessage{}
	for _, member := range given {
		name := strings.ReplaceAll(strings.ToLower(strings.TrimSpace(member.key)), "-", "_")
		if earlier, isRepeated := values[name]; isRepeated && !bytes.Equal(earlier, member.value) {
			return job, fmt.Errorf("%.80q is given twice, with different values; it takes one", member.key)
		}
		values[name] = member.value
		if err := set(&job, name, member.value); err != nil {
			return job, fmt.Errorf("%.80q: %w", member.key, err)
		}
	}
	// A line's own delay or time replaces both of the flags'.
	has := func(key string) bool { return values[key] != nil && string(values[key]) != "null" }
	if !has("delay") && !has("at") {
		job.Delay, job.At = l.defaults.Delay, l.defaults.At
	}
	return job, nil
}

// object is a JSON object with all its members. A map would keep only the last of a key.
type object []member

type member struct {
	key   string
	value json.RawMessage
}

// UnmarshalJSON takes a text that is known to be an object.
func (o *object) UnmarshalJSON(text []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	if _, err := decoder.Token(); err != nil {
		return err
	}
	for decoder.More() {
		key, err := decoder.Token()
		if err != nil {
			return err
		}
		next := member{key: fmt.Sprint(key)}
		if err := decoder.Decode(&next.value); err != nil {
			return err
		}
		*o = append(*o, next)
	}
	return nil
}

func set(job *store.Job, name string, value json.RawMessage) error {
	field := slices.IndexFunc(Fields, func(f Field) bool { return f.Name == name })
	isKnown := field >= 0 || name == "handler" || name == "queue"
	if !isKnown {
		return errors.New("unknown key; want handler, queue, payload, priority, delay, at, attempts, depends_on, group, limit, cost, unique, timeout or backoff")
	}
	text := string(value)
	switch {
	case text == "null":
		return nil
	case name == "payload", name == "backoff" && value[0] == '[':
	case value[0] == '"':
		_ = json.Unmarshal(value, &text) // the line has been checked
	case !strings.ContainsRune("-0123456789", rune(value[0])):
		return errors.New("want a string or a number")
	}
	switch name {
	case "handler":
		job.Handler = text
	case "queue":
		job.Queue = text
	default:
		return Fields[field].Set(job, text)
	}
	return nil
}
