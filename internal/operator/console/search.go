package console

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/operator"
	"github.com/queuety-pool/queuety-pool/internal/source/report"
)

const buriedOrFailed = report.Buried + "," + report.Failed

// search is a filter as an address gives it.
type search struct {
	report.Filter
	// sources is nil for all.
	sources jobs.Sources
}

func (s search) narrow(scope operator.Scope) operator.Scope {
	if s.sources == nil {
		return scope
	}
	return scope.Only(s.sources...)
}

func (s search) key() string { return fmt.Sprintf(" %q %#v", s.sources.Names(), s.Filter) }

func parseSource(name string) (jobs.Source, error) {
	described, isKnown := operator.Sources.Named(strings.ToLower(name))
	if !isKnown {
		return "", complain(http.StatusBadRequest, "The source is %.80q: want %s.", name, operator.Sources.Names("or"))
	}
	return described.Source, nil
}

func (v *visit) search() (s search, err error) {
	s.Error, s.Shape = v.Query.Get("error"), v.Query.Get("shape")
	s.Named, s.Payload = v.Query.Get("named"), v.Query.Get("payload")
	if err := report.CheckSearch(s.Payload); err != nil {
		return s, complain(http.StatusBadRequest, "The text to find in the arguments is too long: %v.", err)
	}
	if text := v.Query.Get("handler"); text != "" {
		handler, _ := unquoted(text)
		s.Handlers = []string{handler}
	}
	if text := v.Query.Get("queue"); text != "" {
		s.Queues, s.sources = queuesIn(text), operator.Sources.WithQueues().Sources()
	}
	if name := v.Query.Get("source"); name != "" {
		source, err := parseSource(name)
		if err != nil {
			return s, err
		}
		if s.Queues != nil && !s.sources.Has(source) {
			return s, complain(http.StatusBadRequest, "Only %s has queues, so leave the queue empty for %s.", v.QueueOwners(), operator.Sources.Of(source).Title)
		}
		s.sources = jobs.Sources{source}
	}
	s.Statuses = strings.FieldsFunc(report.StatusAsTyped(v.Query.Get("status")), func(r rune) bool { return r == ',' || r == ' ' })
	for _, status := range s.Statuses {
		if !slices.Contains(report.Statuses(), status) {
			return s, complain(http.StatusBadRequest, "The status is %.80q: want one of %s.", status, strings.Join(report.Statuses(), ", "))
		}
	}
	for name, moment := range map[string]*report.Moment{"Since": &s.Since, "Until": &s.Until} {
		if text := v.Query.Get(strings.ToLower(name)); text != "" {
			*moment, err = v.console.config.ParseMoment(text)
			if err != nil {
				return s, complain(http.StatusBadRequest, "%s is %.80q: %v.", name, text, err)
			}
		}
	}
	if _, err := time.Parse(time.DateOnly, v.Query.Get("until")); err == nil { // until a day is until its end
		s.Until.At = s.Until.At.Add(24*time.Hour - time.Second)
	}
	return s, nil
}

// A job, or a place in a list, is written SITE.SOURCE.NUMBER.
func writeCursor(c operator.Cursor) string {
	return fmt.Sprintf("%d.%s.%d", c.SiteID, c.Source.Name(), c.Within)
}

func parseCursor(text string) (c operator.Cursor, err error) {
	parts := append(strings.SplitN(text, ".", 3), "", "")
	site, badSite := strconv.ParseUint(parts[0], 10, 64)
	source, badSource := parseSource(parts[1])
	within, badNumber := strconv.ParseUint(parts[2], 10, 64)
	if badSite != nil || badSource != nil || badNumber != nil {
		return c, complain(http.StatusBadRequest, "%.80q names no job and no place in a list.", text)
	}
	return operator.Cursor{SiteID: site, Source: source, Within: within}, nil
}

// option is one of a list to choose from.
type option struct {
	Value, Label string
	IsChosen     bool
}

// StatusOptions is for the filter's form.
func (v *visit) StatusOptions() (options []option) {
	for _, status := range append([]string{buriedOrFailed}, report.Statuses()...) {
		options = append(options, option{status, strings.ReplaceAll(status, ",", " or "), strings.EqualFold(status, v.Query.Get("status"))})
	}
	return options
}

// SourceOptions is for the filter's form.
func (v *visit) SourceOptions() (options []option) {
	for _, d := range operator.Sources {
		name := d.Source.Name()
		options = append(options, option{name, d.Title, strings.EqualFold(name, v.Query.Get("source"))})
	}
	return options
}
