package feedback

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"math"
	"slices"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/logline"
)

// The limits on what a handler logs, in bytes. With every byte escaped, a line still fits in a message to the parent.
const (
	maxKey    = 256
	maxValue  = 8 << 10
	maxLine   = 64 << 10
	maxLogged = 1 << 20
	// What a line and a field count for beyond their text, so that empty ones add up too.
	lineCost, fieldCost = 128, 24
)

// Logger returns a log whose lines go to the pool's, with the job named on each.
func (l *Listener) Logger() *slog.Logger { return slog.New(handlerLog{listener: l}) }

// handlerLog makes plain, bounded values of whatever a handler logs.
type handlerLog struct {
	listener *Listener
	fields   fields // what every line begins with
	group    string // what every further key begins with
}

func (h handlerLog) Enabled(_ context.Context, level slog.Level) bool {
	return level >= h.listener.Level
}

func (h handlerLog) Handle(ctx context.Context, record slog.Record) error {
	l := h.listener
	if l.loggedBytes.Load() >= maxLogged {
		return nil
	}
	message, line := jobs.CleanText(record.Message, maxValue), h.fields.with(h.group, slices.Collect(record.Attrs))
	if line.leftOut > 0 {
		line.pairs = append(line.pairs, "fields_left_out", line.leftOut)
	}
	l.Log.Log(ctx, namedLevel(record.Level), message, slices.Concat(line.pairs, []any{"stream", "log"}, l.labels())...)

	cost := int64(len(message) + line.size + lineCost)
	if logged := l.loggedBytes.Add(cost); logged >= maxLogged && logged-cost < maxLogged {
		l.Log.Warn("what the handler logs past 1 MiB is dropped", l.labels()...)
	}
	return nil
}

func (h handlerLog) WithAttrs(attrs []slog.Attr) slog.Handler {
	h.fields = h.fields.with(h.group, attrs)
	return h
}

func (h handlerLog) WithGroup(name string) slog.Handler {
	h.group = inGroup(h.group, name)
	return h
}

func inGroup(outer, name string) string {
	if name == "" {
		return outer
	}
	return outer + name + "."
}

// namedLevel rounds down to one of the four that the pool's log has.
func namedLevel(level slog.Level) slog.Level {
	for _, named := range []slog.Level{slog.LevelError, slog.LevelWarn, slog.LevelInfo} {
		if level >= named {
			return named
		}
	}
	return slog.LevelDebug
}

// fields is the keys and values of a line, in turn.
type fields struct {
	pairs         []any
	size, leftOut int
}

func (f fields) with(group string, attrs []slog.Attr) fields {
	f.pairs = slices.Clone(f.pairs)
	f.add(group, attrs)
	return f
}

func (f *fields) add(group string, attrs []slog.Attr) {
	for _, attr := range attrs {
		value := attr.Value.Resolve()
		switch isBlank := attr.Key == "" && value.Any() == nil; {
		case isBlank:
		case value.Kind() == slog.KindGroup:
			f.add(inGroup(group, attr.Key), value.Group())
		default:
			f.addOne(group+attr.Key, value)
		}
	}
}

func (f *fields) addOne(key string, value slog.Value) {
	key = jobs.CleanText(logline.FieldKey(key), maxKey)
	plain, size := plainValue(value)
	size += len(key) + fieldCost
	if f.size+size > maxLine {
		f.leftOut++
		return
	}
	f.pairs, f.size = append(f.pairs, key, plain), f.size+size
}

// plainValue returns a value that JSON can always carry, and how many bytes it adds to a line.
func plainValue(value slog.Value) (plain any, size int) {
	switch value.Kind() {
	case slog.KindBool, slog.KindInt64, slog.KindUint64:
		return value.Any(), 0
	case slog.KindFloat64:
		if number := value.Float64(); !math.IsNaN(number) && !math.IsInf(number, 0) {
			return number, 0
		}
	case slog.KindTime, slog.KindAny:
		return structuredValue(value.Any())
	}
	return textValue(value.String())
}

func structuredValue(value any) (plain any, size int) {
	_, isError := value.(error)
	_, hasOwnJSON := value.(json.Marshaler)
	_, hasOwnText := value.(fmt.Stringer)
	readsAsText := isError || (hasOwnText && !hasOwnJSON)
	if readsAsText {
		return textValue(fmt.Sprint(value)) // which, unlike the methods, survives a nil pointer
	}
	switch encoded, err := encode(value); {
	case err != nil:
		return textValue("not JSON: " + err.Error())
	case len(encoded) > maxValue:
		return textValue(string(encoded))
	default:
		return encoded, len(encoded)
	}
}

func textValue(text string) (plain any, size int) {
	text = jobs.CleanText(text, maxValue)
	return text, len(text)
}
