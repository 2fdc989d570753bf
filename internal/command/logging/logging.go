// Package logging is the pool's structured log, which never makes its caller wait.
package logging

import (
	"bytes"
	"os"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"golang.org/x/term"

	"github.com/queuety-pool/queuety-pool/internal/command/render"
	"github.com/queuety-pool/queuety-pool/internal/model"
)

// Options says what is logged, and how.
type Options struct {
	Format, Level string
	// JobOutput logs what jobs print, whatever the level.
	JobOutput bool
	// OverBar erases the terminal's current line, where a progress bar may be, before writing.
	OverBar bool
}

// New returns a log to out, and a function that waits briefly for it to be written.
func New(out *os.File, options Options) (log model.Log, flush func()) {
	config := zap.NewProductionEncoderConfig()
	config.TimeKey, config.EncodeTime, config.EncodeDuration = "time", zapcore.ISO8601TimeEncoder, zapcore.StringDurationEncoder
	encoder := zapcore.NewJSONEncoder(config)
	if options.Format == "text" || options.Format == "" && term.IsTerminal(int(out.Fd())) {
		config.EncodeTime, config.EncodeLevel, config.ConsoleSeparator = zapcore.TimeEncoderOfLayout("15:04:05.000"), zapcore.CapitalLevelEncoder, " "
		encoder = zapcore.NewConsoleEncoder(config)
	}
	threshold, _ := zapcore.ParseLevel(options.Level)
	s := &spool{out: out, wake: make(chan chan struct{}, 1)}
	if options.OverBar {
		s.prefix = eraseLine
	}
	logger := zap.New(zapcore.NewCore(encoder, zapcore.AddSync(s), zapcore.DebugLevel)).Sugar()
	log = func(level, message string, pairs ...any) {
		parsed, _ := zapcore.ParseLevel(level)
		if parsed >= threshold || options.JobOutput && isJobOutput(message, pairs) {
			logger.Logw(min(parsed, zapcore.ErrorLevel), message, pairs...)
		}
	}
	go s.run(log)
	return log, s.flush
}

const eraseLine = "\r\x1b[K"

// isJobOutput tells a line that a job printed from the others, such as a site's while it loads.
func isJobOutput(message string, pairs []any) bool {
	if message != "output" {
		return false
	}
	for pair := range slices.Chunk(pairs, 2) {
		if pair[0] == "job" {
			return true
		}
	}
	return false
}

// spoolLimit is how much is kept for a reader that has stalled. Lines past it are dropped and counted.
const spoolLimit = 4 << 20

type spool struct {
	out    *os.File
	prefix string
	wake   chan chan struct{}

	mu      sync.Mutex
	pending bytes.Buffer
	dropped int
}

func (s *spool) Write(line []byte) (int, error) {
	s.mu.Lock()
	if s.pending.Len() > spoolLimit {
		s.dropped++
	} else {
		s.pending.Write(line)
	}
	s.mu.Unlock()
	select {
	case s.wake <- nil:
	default:
	}
	return len(line), nil
}

func (s *spool) run(log model.Log) {
	for written := range s.wake {
		s.mu.Lock()
		lines, dropped := s.pending, s.dropped
		s.pending, s.dropped = bytes.Buffer{}, 0
		s.mu.Unlock()
		if lines.Len() > 0 {
			_, _ = s.out.WriteString(s.prefix + render.PrintableJSON(lines.String()))
		}
		if dropped > 0 {
			log(model.Warn, "log lines were dropped because their reader stalled", "lines", dropped)
		}
		if written != nil {
			close(written)
		}
	}
}

func (s *spool) flush() {
	written, patience := make(chan struct{}), time.After(time.Second)
	select {
	case s.wake <- written:
	case <-patience:
		return
	}
	select {
	case <-written:
	case <-patience:
	}
}
