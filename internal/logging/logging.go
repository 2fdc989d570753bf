// Package logging is the pool's structured log, which never makes its caller wait.
package logging

import (
	"bytes"
	"os"
	"sync"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"golang.org/x/term"

	"github.com/queuety-pool/queuety-pool/internal/model"
)

// New returns a log to out, and a function that waits briefly for it to be written.
func New(out *os.File, format, level string) (log model.Log, flush func()) {
	config := zap.NewProductionEncoderConfig()
	config.TimeKey, config.EncodeTime, config.EncodeDuration = "time", zapcore.ISO8601TimeEncoder, zapcore.StringDurationEncoder
	encoder := zapcore.NewJSONEncoder(config)
	if format == "text" || format == "" && term.IsTerminal(int(out.Fd())) {
		config.EncodeTime, config.EncodeLevel, config.ConsoleSeparator = zapcore.TimeEncoderOfLayout("15:04:05.000"), zapcore.CapitalLevelEncoder, " "
		encoder = zapcore.NewConsoleEncoder(config)
	}
	threshold, _ := zapcore.ParseLevel(level)
	s := &spool{out: out, wake: make(chan chan struct{}, 1)}
	logger := zap.New(zapcore.NewCore(encoder, zapcore.AddSync(s), threshold)).Sugar()
	go s.run(logger)
	return func(level, message string, pairs ...any) {
		parsed, _ := zapcore.ParseLevel(level)
		logger.Logw(min(parsed, zapcore.ErrorLevel), message, pairs...)
	}, s.flush
}

// spoolLimit is how much is kept for a reader that has stalled. Lines past it are dropped and counted.
const spoolLimit = 4 << 20

type spool struct {
	out  *os.File
	wake chan chan struct{}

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

func (s *spool) run(logger *zap.SugaredLogger) {
	for written := range s.wake {
		s.mu.Lock()
		lines, dropped := s.pending, s.dropped
		s.pending, s.dropped = bytes.Buffer{}, 0
		s.mu.Unlock()
		_, _ = lines.WriteTo(s.out)
		if dropped > 0 {
			logger.Warnw("log lines were dropped because their reader stalled", "lines", dropped)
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
