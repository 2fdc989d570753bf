// Package report has the rows that a source gives to the commands, the fleet page and the console, and the SQL that sources have in common for them.
package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
)

// Description is what the commands and the pages know of a source. Only Source and Title are needed.
type Description struct {
	Source jobs.Source
	// Title is its name for people.
	Title string
	// Noun is what one of its jobs is called, if not the Title and "job".
	Noun string

	// NeedsWordPress says that only a site can say where its jobs are, so that a command boots one even beside a DSN.
	NeedsWordPress bool
	// IfAbsent, if set, is a warning for a command that names it on a site which does not have it.
	IfAbsent string
	// MayLackTables says that a site can have it and keep its jobs elsewhere. A report then has no rows of it.
	MayLackTables bool
	// HasQueues says that --queue narrows its jobs. Its reports must then be a source.QueueReports.
	HasQueues bool
	// Buries says that a job has attempts up to a maximum, each with rows in its log, and is buried after the last. Otherwise it is failed.
	Buries bool
	// HasGroups says that a rule or a pause can name a group of its jobs.
	HasGroups bool
	// ListsDueTime says that the CreatedAt of its jobs is when they are due, and ListsNextFirst that its list begins with the earliest of those.
	ListsDueTime, ListsNextFirst bool

	// OwnRunners is what runs its jobs without a pool, for doctor to find in a crontab: a script in the root of WordPress, or
	// a command of WP-CLI with the one option that it may need.
	OwnRunners []string

	// ProbeEvery and MostWorkers, if set, are the defaults of a pool that runs it: the time between looks for jobs, and the size that it grows to.
	ProbeEvery  time.Duration
	MostWorkers int
}

// Descriptions is those of some sources, in the order in which they are shown.
type Descriptions []Description

// Named finds one by the name of its source. It is the zero value if there is none.
func (all Descriptions) Named(name string) (found Description, isKnown bool) {
	at := slices.IndexFunc(all, func(d Description) bool { return d.Source.Name() == name })
	if at < 0 {
		return found, false
	}
	return all[at], true
}

// Of is Named for a source that is known.
func (all Descriptions) Of(source jobs.Source) Description {
	found, _ := all.Named(source.Name())
	return found
}

// Where returns those that pass the test.
func (all Descriptions) Where(passes func(Description) bool) Descriptions {
	return slices.DeleteFunc(slices.Clone(all), func(d Description) bool { return !passes(d) })
}

// Among returns those of the sources.
func (all Descriptions) Among(sources jobs.Sources) Descriptions {
	return all.Where(func(d Description) bool { return sources.Has(d.Source) })
}

// WithQueues returns those that have queues.
func (all Descriptions) WithQueues() Descriptions {
	return all.Where(func(d Description) bool { return d.HasQueues })
}

// WithoutQueues returns the others.
func (all Descriptions) WithoutQueues() Descriptions {
	return all.Where(func(d Description) bool { return !d.HasQueues })
}

// ThatFail returns those whose jobs are failed, and never buried.
func (all Descriptions) ThatFail() Descriptions {
	return all.Where(func(d Description) bool { return !d.Buries })
}

// OfWordPress returns those that need it.
func (all Descriptions) OfWordPress() Descriptions {
	return all.Where(func(d Description) bool { return d.NeedsWordPress })
}

// Sources lists them.
func (all Descriptions) Sources() (sources jobs.Sources) {
	for _, d := range all {
		sources = append(sources, d.Source)
	}
	return sources
}

// Titles lists them in a sentence.
func (all Descriptions) Titles() string {
	return all.list("and", func(d Description) string { return d.Title })
}

// Names lists them in a sentence, with "and" or "or" before the last.
func (all Descriptions) Names(conjunction string) string {
	return all.list(conjunction, func(d Description) string { return d.Source.Name() })
}

// NamesWithTitles is like Names, and adds each title that says more: "cron (WP-Cron)".
func (all Descriptions) NamesWithTitles() string {
	return all.list("and", func(d Description) string {
		if strings.EqualFold(d.Title, d.Source.Name()) {
			return d.Source.Name()
		}
		return d.Source.Name() + " (" + d.Title + ")"
	})
}

// Nouns is like Names: "action or event".
func (all Descriptions) Nouns(conjunction string) string {
	return all.list(conjunction, Description.noun)
}

// Plurals is like Names: "actions and events".
func (all Descriptions) Plurals(conjunction string) string {
	return all.list(conjunction, func(d Description) string { return d.noun() + "s" })
}

// Jobs is how to say that many of its jobs: "1 action", "3 events".
func (d Description) Jobs(count int64) string {
	if count == 1 {
		return "1 " + d.noun()
	}
	return fmt.Sprintf("%d %ss", count, d.noun())
}

func (d Description) noun() string { return cmp.Or(d.Noun, d.Title+" job") }

func (all Descriptions) list(conjunction string, word func(Description) string) string {
	var words []string
	for _, d := range all {
		words = append(words, word(d))
	}
	last := len(words) - 1
	if last < 1 {
		return strings.Join(words, "")
	}
	return strings.Join(words[:last], ", ") + " " + conjunction + " " + words[last]
}
