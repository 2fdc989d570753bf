package pages

import (
	"encoding/json"
	"html/template"
	"strconv"
	"strings"
	"time"

	"github.com/docker/go-units"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/queuety-pool/queuety-pool/internal/operator"
	"github.com/queuety-pool/queuety-pool/internal/source/report"
	"github.com/queuety-pool/queuety-pool/internal/timetext"
)

// This file writes figures for people.

var functions = template.FuncMap{
	"bytes":    func(n int64) string { return units.BytesSize(float64(n)) },
	"kb":       func(n int64) string { return units.BytesSize(float64(n << 10)) },
	"count":    Count,
	"span":     timetext.Span,
	"seconds":  func(n int64) string { return timetext.Span(time.Duration(n) * time.Second) },
	"fraction": func(seconds float64) string { return timetext.Span(time.Duration(seconds * float64(time.Second))) },
	"ms":       func(n int64) string { return operator.Micros(1000 * n) },
	"dateTime": report.DateTime,
	"took":     func(d time.Duration) string { return operator.Micros(d.Microseconds()) },
	"ago":      ago,
	"source":   func(name string) string { return Describe(name).Title },
	"describe": Describe,
	"reading":  readable,
	"progress": progress,
}

// Describe takes the name of a source.
func Describe(name string) report.Description {
	described, _ := operator.Sources.Named(name)
	return described
}

var english = message.NewPrinter(language.English)

// Count groups the thousands.
func Count(n any) string { return english.Sprintf("%d", n) }

// ago takes a time as the tables have it.
func ago(dateTime string) string {
	then, err := time.Parse(time.DateTime, dateTime)
	switch since := time.Since(then).Truncate(time.Second); {
	case err != nil:
		return "–"
	case since < 0:
		return "in " + timetext.Span(-since)
	default:
		return timetext.Span(since) + " ago"
	}
}

// readable shows a reading's sizes and times in the units that their keys end in.
func readable(reading json.RawMessage) (pairs [][2]string) {
	for _, pair := range operator.Pairs(reading) {
		number, err := strconv.ParseFloat(pair[1], 64)
		if name, ok := strings.CutSuffix(pair[0], "_bytes"); ok && err == nil {
			pair = [2]string{name, units.BytesSize(number)}
		} else if name, ok := strings.CutSuffix(pair[0], "_s"); ok && err == nil {
			pair = [2]string{name, timetext.Span(time.Duration(number * float64(time.Second)))}
		}
		if isShownElsewhere := pair[0] == "state" || pair[0] == "queues"; !isShownElsewhere {
			pairs = append(pairs, [2]string{strings.ReplaceAll(pair[0], "_", " "), pair[1]})
		}
	}
	return pairs
}

// progress is the pairs of a heartbeat, or all of one that is no object.
func progress(heartbeat []byte) [][2]string {
	pairs := operator.Pairs(heartbeat)
	if text := string(heartbeat); len(pairs) == 0 && strings.Trim(text, "[]{} ") != "" && text != "null" {
		return [][2]string{{"progress", text}}
	}
	return pairs
}
