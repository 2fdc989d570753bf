package logging

import (
	"bytes"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/operator/printable"
)

// spoolLimit is how much is kept for a reader that has stalled. Lines past it are dropped and counted.
const spoolLimit = 4 << 20

// spool takes lines at once, and writes them when their reader lets it.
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

func (s *spool) run(log *slog.Logger) {
	for written := range s.wake {
		s.mu.Lock()
		lines, dropped := s.pending, s.dropped
		s.pending, s.dropped = bytes.Buffer{}, 0
		s.mu.Unlock()
		if lines.Len() > 0 {
			_, _ = s.out.WriteString(s.prefix + printable.JSON(lines.String()))
		}
		if dropped > 0 {
			log.Warn("log lines were dropped because their reader stalled", "lines", dropped)
		}
		if written != nil {
			close(written)
		}
	}
}

func (s *spool) flush() {
	written, timeout := make(chan struct{}), time.After(time.Second)
	select {
	case s.wake <- written:
	case <-timeout:
		return
	}
	select {
	case <-written:
	case <-timeout:
	}
}
