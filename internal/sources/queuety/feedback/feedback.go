// Package feedback is what a Go handler or an executable tells the pool about its job: progress, log lines, and
// whether to run it again. All of it is bounded, so that no handler can stall its worker with it.
package feedback

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
)

const (
	// MaxProgress is the most bytes of JSON in one report. Pages show it for every running job.
	MaxProgress     = 1 << 10
	deepestProgress = 30
	// mostComplaints is how many of an attempt's faulty reports are logged.
	mostComplaints = 10
)

// Listener hears one attempt. Any goroutine may use it.
type Listener struct {
	Job *jobs.Job
	// Log gets the handler's lines from Level up, and complaints about what it has said.
	Log   *slog.Logger
	Level slog.Level
	// KeepProgress is given each report, as JSON.
	KeepProgress func(progress []byte)

	loggedBytes, complaints atomic.Int64
}

type listenerKey struct{}

// Into returns a handler's context.
func (l *Listener) Into(ctx context.Context) context.Context {
	return context.WithValue(ctx, listenerKey{}, l)
}

// From is nil for a context that is no handler's.
func From(ctx context.Context) *Listener {
	l, _ := ctx.Value(listenerKey{}).(*Listener)
	return l
}

// Progress keeps a Go handler's value, as it is now.
func (l *Listener) Progress(value any) {
	progress, err := encode(value)
	if err == nil {
		err = checkProgress(progress)
	}
	if err != nil {
		l.complain("a report of progress is ignored", "error", jobs.CleanText(err.Error(), maxValue))
		return
	}
	l.KeepProgress(progress)
}

// checkProgress also refuses the JSON that MariaDB or MySQL would, which could be learnt only after the job has ended.
func checkProgress(progress []byte) error {
	if len(progress) > MaxProgress {
		return fmt.Errorf("the progress has %d bytes of JSON; the limit is %d", len(progress), MaxProgress)
	}
	var value any
	if err := json.Unmarshal(progress, &value); err != nil {
		return fmt.Errorf("the progress has a number that is too large: %w", err)
	}
	if depthOf(value) > deepestProgress {
		return fmt.Errorf("the progress is nested more than %d deep", deepestProgress)
	}
	return nil
}

func depthOf(value any) int {
	var inside []any
	switch value := value.(type) {
	case []any:
		inside = value
	case map[string]any:
		inside = slices.Collect(maps.Values(value))
	default:
		return 0
	}
	deepest := 0
	for _, part := range inside {
		deepest = max(deepest, depthOf(part))
	}
	return deepest + 1
}

// encode writes compact JSON in valid UTF-8, and leaves < and & as they are.
func encode(value any) (json.RawMessage, error) {
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return bytes.ToValidUTF8(bytes.TrimSpace(encoded.Bytes()), []byte("\uFFFD")), err
}

func (l *Listener) complain(message string, pairs ...any) {
	switch count := l.complaints.Add(1); {
	case count <= mostComplaints:
		l.Log.Warn(message, append(pairs, l.labels()...)...)
	case count == mostComplaints+1:
		l.Log.Warn("further faults in what the handler reports are not logged", l.labels()...)
	}
}

// labels leaves the job out of what a resident handler says between two.
func (l *Listener) labels() []any {
	if l.Job.ID == 0 {
		return []any{"handler", l.Job.Handler}
	}
	return []any{"job", l.Job.ID, "handler", l.Job.Handler, "attempt", l.Job.Attempt}
}
