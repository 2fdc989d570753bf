package settings

import (
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/timetext"
)

// This file reads the settings that say which jobs a pool runs, how many at once, and for how long.

// SourceChoice is the sources that were asked for.
type SourceChoice struct {
	jobs.Sources
	// Whichever says that they were asked for as "all", so that the site need not have each.
	Whichever bool
}

// Requires reports whether the source was asked for by its name, so that the site should have it.
func (c SourceChoice) Requires(source jobs.Source) bool { return c.Has(source) && !c.Whichever }

// parseSources reads a list such as "actions, cron", or "all".
func (s *Settings) parseSources(text string) (choice SourceChoice, err error) {
	var names []string
	for _, item := range listItems(text) {
		name, err := Choose(item, append(s.known.Sources().Names(), "all")...)
		if err != nil {
			return choice, fmt.Errorf("want all, or any of %s, with commas between", s.known.Names("and"))
		}
		names = append(names, name)
	}
	if len(names) == 0 {
		return choice, fmt.Errorf("want at least one of %s, or all", s.known.Names("and"))
	}
	choice.Whichever = slices.Contains(names, "all")
	choice.Sources = slices.DeleteFunc(s.known.Sources(), func(source jobs.Source) bool {
		return !choice.Whichever && !slices.Contains(names, source.Name())
	})
	return choice, nil
}

// defaultSource is the first that is known.
func (s *Settings) defaultSource() string {
	if len(s.known) == 0 {
		return ""
	}
	return s.known[0].Source.Name()
}

func (s *Settings) sourcesHelp() string {
	return "a `LIST` of " + s.known.NamesWithTitles() + ", or all: whichever the site has"
}

// sourcesDefaults is the most that any wanted source asks for, or zero.
func (s *Settings) sourcesDefaults() (probeEvery time.Duration, mostWorkers int) {
	for _, d := range s.known.Among(s.Sources.Sources) {
		probeEvery, mostWorkers = max(probeEvery, d.ProbeEvery), max(mostWorkers, d.MostWorkers)
	}
	return probeEvery, mostWorkers
}

// listItems splits at commas and line ends, and drops what is blank.
func listItems(text string) (items []string) {
	for item := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || r == '\n' || r == '\r' }) {
		item = strings.TrimSpace(item)
		if item != "" {
			items = append(items, item)
		}
	}
	return items
}

const (
	maxRules    = 64
	maxRuleName = 191 // what Action Scheduler's column holds of a hook
)

func parseResidents(text string) ([]string, error) {
	names := listItems(text)
	if len(names) > maxRules {
		return nil, fmt.Errorf("want at most %d names", maxRules)
	}
	return names, nil
}

func parseParallel(text string) (jobs.Rules[int], error) {
	return parseRules(text, "send_mail=4,group:imports=2", func(value string) (places int, err error) {
		err = count(&places, 1, largestPool)(value)
		return places, err
	})
}

func parseTimeouts(text string) (jobs.Rules[time.Duration], error) {
	return parseRules(text, "send_mail=30s,export_*=2h", func(value string) (time.Duration, error) {
		return timetext.Parse(value, time.Second)
	})
}

// mostRetries fills two days with the default backoff.
const mostRetries = 50

func parseRetries(text string) (jobs.Rules[int], error) {
	return parseRules(text, "send_mail=3,group:webhooks=5", func(value string) (retries int, err error) {
		err = count(&retries, 0, mostRetries)(value)
		return retries, err
	})
}

func parseExpectations(text string) (jobs.Rules[time.Duration], error) {
	rules, err := parseRules(text, "backup=25h,sync_stock=20m", func(value string) (every time.Duration, err error) {
		err = duration(&every, time.Second, time.Second)(value)
		return every, err
	})
	for _, rule := range rules {
		if pattern, isForGroup := rule.Pattern(); isForGroup || strings.Contains(pattern, "*") {
			return nil, fmt.Errorf("%q is no single handler or hook; name each in full", rule.Name)
		}
	}
	return rules, err
}

func parseRules[T any](text, example string, parseValue func(string) (T, error)) (rules jobs.Rules[T], err error) {
	items := listItems(text)
	if len(items) > maxRules {
		return nil, fmt.Errorf("want at most %d names", maxRules)
	}
	for _, item := range items {
		typedName, typedValue, _ := strings.Cut(item, "=")
		name := jobs.RuleName(typedName)
		switch {
		case strings.TrimPrefix(name, jobs.GroupPrefix) == "" || strings.Count(item, "=") != 1:
			return nil, fmt.Errorf("%.40q is not a name, =, and a value; want a list such as %s", item, example)
		case !utf8.ValidString(item) || len(name) > maxRuleName:
			return nil, fmt.Errorf("a name is UTF-8 of at most %d bytes", maxRuleName)
		case slices.ContainsFunc(rules, func(rule jobs.Rule[T]) bool { return rule.Name == name }):
			return nil, fmt.Errorf("%q is named twice", name)
		}
		value, err := parseValue(strings.TrimSpace(typedValue))
		if err != nil {
			return nil, fmt.Errorf("for %s, %w", name, err)
		}
		rules = append(rules, jobs.Rule[T]{Name: name, Value: value})
	}
	rules.Sort()
	return rules, nil
}
