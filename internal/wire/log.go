package wire

import (
	"bytes"
	"context"
	"encoding/json"
	"log/slog"
	"slices"
	"strings"
)

// Log is a line for the parent's log. A child sends its lines there, and so links no logging library.
type Log struct {
	Level   string `json:"level"`
	Message string `json:"message"`
	Pairs   Pairs  `json:"pairs,omitempty"`
}

// Pairs is keys and values in turn.
type Pairs []any

// UnmarshalJSON keeps each number as it was written, since a float cannot hold every id.
func (p *Pairs) UnmarshalJSON(data []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	return decoder.Decode((*[]any)(p))
}

// NewLogger returns a log whose lines go to send, at every level: the parent knows which are wanted.
func NewLogger(send func(*Log)) *slog.Logger { return slog.New(logSender{send: send}) }

type logSender struct {
	send  func(*Log)
	pairs []any  // what every line begins with
	group string // what every further key begins with
}

func (logSender) Enabled(context.Context, slog.Level) bool { return true }

func (s logSender) Handle(_ context.Context, record slog.Record) error {
	s.send(&Log{Level: strings.ToLower(record.Level.String()), Message: record.Message, Pairs: s.pairsWith(slices.Collect(record.Attrs))})
	return nil
}

func (s logSender) WithAttrs(attrs []slog.Attr) slog.Handler {
	s.pairs = s.pairsWith(attrs)
	return s
}

func (s logSender) WithGroup(name string) slog.Handler {
	s.group += name + "."
	return s
}

func (s logSender) pairsWith(attrs []slog.Attr) []any {
	pairs := slices.Clone(s.pairs)
	for _, attr := range attrs {
		pairs = append(pairs, s.group+attr.Key, attr.Value.Any())
	}
	return pairs
}

// Relay writes a child's line to the parent's log, with further pairs.
func (l *Log) Relay(log *slog.Logger, more ...any) {
	level := slog.LevelInfo
	_ = level.UnmarshalText([]byte(l.Level)) // an unknown level stays at that
	pairs := slices.Concat([]any(l.Pairs), more)
	for i, value := range pairs {
		if number, isNumber := value.(json.Number); isNumber {
			pairs[i] = json.RawMessage(number) // or the log would put it in quotes
		}
	}
	log.Log(context.Background(), level, l.Message, pairs...)
}
