// Package logline reads what a handler means as a line of the log.
package logline

import (
	"encoding/json"
	"log/slog"
	"maps"
	"slices"
	"strings"
)

// ownKeys are those that the pool puts on a line.
var ownKeys = []string{"level", "time", "msg", "stream", "job", "handler", "attempt", "site", "pid", "fields_left_out"}

// FieldKey renames a handler's field that would pass for one of the pool's. Some readers of JSON disregard case.
func FieldKey(key string) string {
	if slices.Contains(ownKeys, strings.ToLower(key)) {
		return "field." + key
	}
	return key
}

// levels has the names of the usual libraries and of syslog, and the numbers of pino and Bunyan.
var levels = map[string]slog.Level{
	"trace": slog.LevelDebug, "debug": slog.LevelDebug, "10": slog.LevelDebug, "20": slog.LevelDebug,
	"info": slog.LevelInfo, "information": slog.LevelInfo, "notice": slog.LevelInfo, "30": slog.LevelInfo,
	"warn": slog.LevelWarn, "warning": slog.LevelWarn, "40": slog.LevelWarn,
	"error": slog.LevelError, "err": slog.LevelError, "critical": slog.LevelError, "crit": slog.LevelError, "alert": slog.LevelError,
	"emergency": slog.LevelError, "fatal": slog.LevelError, "panic": slog.LevelError, "50": slog.LevelError, "60": slog.LevelError,
}

// Level is the nearest of the four that the pool's log has.
func Level(value json.RawMessage) (level slog.Level, isKnown bool) {
	level, isKnown = levels[strings.ToLower(strings.TrimSpace(textOf(value)))]
	return level, isKnown
}

func textOf(value json.RawMessage) string {
	text := string(value)
	_ = json.Unmarshal(value, &text) // any other value stays as it was written
	return text
}

// The keys under which libraries put them. The first that a line has counts.
var (
	levelKeys   = []string{"level_name", "levelname", "severity", "log.level", "level", "lvl"}
	messageKeys = []string{"msg", "message", "event"}
)

// Line is a structured one. Its Message may be empty.
type Line struct {
	Level   slog.Level
	Message string
	// Pairs is its other keys and values in turn.
	Pairs []any
}

// Parse is nil unless the text is a JSON object that has a level.
func Parse(text []byte) *Line {
	var object map[string]json.RawMessage
	if json.Unmarshal([]byte(strings.ToValidUTF8(string(text), "\uFFFD")), &object) != nil {
		return nil
	}
	keys := slices.Sorted(maps.Keys(object))
	take := func(names []string, accept func(json.RawMessage) bool) bool {
		for _, name := range names {
			if at := slices.IndexFunc(keys, func(key string) bool { return strings.EqualFold(key, name) && accept(object[key]) }); at >= 0 {
				keys = slices.Delete(keys, at, at+1)
				return true
			}
		}
		return false
	}
	line := &Line{}
	hasLevel := take(levelKeys, func(value json.RawMessage) (isKnown bool) {
		line.Level, isKnown = Level(value)
		return isKnown
	})
	if !hasLevel {
		return nil
	}
	take(messageKeys, func(value json.RawMessage) bool { return json.Unmarshal(value, &line.Message) == nil })
	for _, key := range keys {
		line.Pairs = append(line.Pairs, FieldKey(key), object[key])
	}
	return line
}
