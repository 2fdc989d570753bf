package helper

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"
)

// This file puts a helper's log into the host's.

const (
	longestLine = 64 << 10
	mostFields  = 32
	// A helper may log burstBytes at once, and bytesPerSecond after that.
	burstBytes, bytesPerSecond = 2 << 20, 128 << 10
	// lineCost is what a line counts for beyond its text.
	lineCost = 128
	// droppedEvery is how often the lines beyond that are counted in the log.
	droppedEvery = 10 * time.Second
)

// allowance is the time until which the lines so far have used it up.
type allowance struct{ spentUntil time.Time }

func (a *allowance) allows(line []byte) bool {
	const burst = burstBytes / bytesPerSecond * time.Second
	owed := max(time.Until(a.spentUntil), 0)
	if owed > burst {
		return false
	}
	a.spentUntil = time.Now().Add(owed + time.Duration(len(line)+lineCost)*time.Second/bytesPerSecond)
	return true
}

// relay gives the jobs' output an allowance apart, so that it cannot crowd out their failures.
func relay(from io.Reader, log *slog.Logger, isPool bool) {
	lines, allowances := bufio.NewReaderSize(from, longestLine), map[bool]*allowance{false: {}, true: {}}
	dropped, countedAt := 0, time.Now()
	for isCut := false; ; {
		line, goesOn, err := lines.ReadLine()
		if dropped > 0 && (err != nil || time.Since(countedAt) > droppedEvery) {
			log.Warn("a site logs too much, so lines were dropped", "lines", dropped)
			dropped, countedAt = 0, time.Now()
		}
		switch isOutput := bytes.Contains(line, []byte(`"stream":"`)); {
		case err != nil:
			return
		case isCut:
		case allowances[isOutput].allows(line):
			relayLine(line, log, isPool)
		default:
			dropped++
		}
		isCut = goesOn
	}
}

// relayLine lets no line pass for another site's. A pool says much as it starts and stops, which here is only routine.
func relayLine(line []byte, log *slog.Logger, isPool bool) {
	var fields map[string]json.RawMessage
	var head struct{ Level, Msg string }
	level := slog.LevelInfo
	if json.Unmarshal(line, &fields) != nil || json.Unmarshal(line, &head) != nil || level.UnmarshalText([]byte(head.Level)) != nil {
		log.Warn("output", "stream", "pool", "text", string(line))
		return
	}
	if isRoutine := isPool && level == slog.LevelInfo && fields["stream"] == nil; isRoutine {
		level = slog.LevelDebug
	}
	level = min(max(level, slog.LevelDebug), slog.LevelError)
	var pairs []any
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		value := fields[key]
		isKey := func(name string) bool { return strings.EqualFold(key, name) } // as some readers of JSON compare them
		if isKey("site") {
			key = "network_site"
		}
		if isHead := isKey("time") || isKey("level") || isKey("msg"); !isHead && len(pairs) < 2*mostFields {
			pairs = append(pairs, key, value)
		}
	}
	log.Log(context.Background(), level, head.Msg, pairs...)
}
