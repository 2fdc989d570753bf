package workertest

import (
	"encoding/json"
	"log/slog"
	"slices"
	"sync"
)

// Line is a line of the pool's log.
type Line struct {
	Level   slog.Level `json:"level"`
	Message string     `json:"msg"`
	// Fields are the handler's own, as a reader of the JSON log decodes them: a number is a float64, an error is its text.
	Fields map[string]any `json:"-"`
}

// recorder keeps what a handler says, from any of its goroutines.
type recorder struct {
	mu       sync.Mutex
	progress []string
	lines    []Line
}

func (r *recorder) keepProgress(progress []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.progress = append(r.progress, string(progress))
}

// Write takes one line of JSON.
func (r *recorder) Write(encoded []byte) (int, error) {
	var line Line
	for _, into := range []any{&line, &line.Fields} {
		if err := json.Unmarshal(encoded, into); err != nil {
			return 0, err
		}
	}
	for _, added := range []string{"time", "level", "msg", "stream", "job", "handler", "attempt"} {
		delete(line.Fields, added)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.lines = append(r.lines, line)
	return len(encoded), nil
}

func (r *recorder) soFar() (progress []string, lines []Line) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.progress), slices.Clone(r.lines)
}
