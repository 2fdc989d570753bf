package jobs

import (
	"fmt"
	"slices"
)

// Source is where a job comes from. An id means something only within its source.
type Source string

// The sources. The jobs of the last two are hook jobs: a WordPress hook, its arguments and a time.
const (
	Queuety Source = "" // the zero value; outside Go it has its Name
	Actions Source = "actions"
	Cron    Source = "cron"
)

// Name is what flags, logs, metrics, messages and PHP call it.
func (s Source) Name() string {
	if s == Queuety {
		return "queuety"
	}
	return string(s)
}

// MarshalText writes the Name.
func (s Source) MarshalText() ([]byte, error) { return []byte(s.Name()), nil }

// UnmarshalText reads a Name.
func (s *Source) UnmarshalText(name []byte) error {
	for _, source := range AllSources() {
		if source.Name() == string(name) {
			*s = source
			return nil
		}
	}
	return fmt.Errorf("no source is named %q", name)
}

// HasHookJobs reports whether it is Action Scheduler or WP-Cron.
func (s Source) HasHookJobs() bool { return s != Queuety }

// Sources is a set of them, in the order of AllSources.
type Sources []Source

// AllSources lists every source.
func AllSources() Sources { return Sources{Queuety, Actions, Cron} }

// Has reports whether the source is one of them.
func (s Sources) Has(source Source) bool { return slices.Contains(s, source) }

// HaveHookJobs reports whether any of them is not Queuety.
func (s Sources) HaveHookJobs() bool { return slices.ContainsFunc(s, Source.HasHookJobs) }

// Names lists their names.
func (s Sources) Names() (names []string) {
	for _, source := range s {
		names = append(names, source.Name())
	}
	return names
}

// Ref names one job.
type Ref struct {
	Source Source
	ID     uint64
}

// Ref names the job.
func (c *Candidate) Ref() Ref { return Ref{c.Source, c.ID} }
