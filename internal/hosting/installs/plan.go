package installs

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"path/filepath"

	"github.com/queuety-pool/queuety-pool/internal/operator"
	"github.com/queuety-pool/queuety-pool/internal/settings"
)

// DefaultFile is read if it is there and nothing else is given.
const DefaultFile = "/etc/queuety-pool/host.yaml"

// Given is where a host has been told to look.
type Given struct {
	// Find is the patterns of --find, and File is --config.
	Find []string
	File string
	// Flags is those of the host's own that every site has unless the file says otherwise.
	Flags map[string]string `json:"-"`
}

// IsEmpty reports whether it names no place to look.
func (g Given) IsEmpty() bool { return len(g.Find) == 0 && g.File == "" }

// Plan is all that has been given. A later entry outranks an earlier one.
type Plan struct {
	Defaults Entry
	Entries  []Entry
}

// Read returns a settings.Error that names the first fault.
func (g Given) Read() (plan Plan, err error) {
	if g.File != "" {
		if plan, err = readFile(g.File); err != nil {
			return plan, settings.Errorf("%w", err)
		}
	}
	plan.Defaults = plan.Defaults.over(Entry{Flags: g.Flags})
	var found []Entry
	for _, pattern := range g.Find {
		if err := checkPattern(pattern); err != nil {
			return plan, settings.Errorf("--find: %w", err)
		}
		found = append(found, Entry{Path: pattern, Origin: "--find"})
	}
	if plan.Entries = append(found, plan.Entries...); len(plan.Entries) == 0 {
		return plan, settings.Errorf("no site is named: give --find, such as --find='/var/www/*/htdocs', or list sites in %s", cmp.Or(g.File, DefaultFile))
	}
	for _, entry := range plan.Entries {
		whole := entry.over(plan.Defaults)
		if _, err := Settings(whole.Flags, whole.Variables); err != nil {
			return plan, settings.Errorf("%s: %w", entry.Origin, err)
		}
	}
	return plan, nil
}

func checkPattern(pattern string) error {
	if !filepath.IsAbs(pattern) {
		return fmt.Errorf("a site's path is %.80q: want one that begins with /, such as /var/www/*/htdocs", pattern)
	}
	if _, err := path.Match(pattern, ""); err != nil {
		return fmt.Errorf("a site's path is %.80q, which is no pattern; put a backslash before a [ that is part of a name", pattern)
	}
	return nil
}

// withImplied adds what a host means unless it is told otherwise.
func withImplied(given map[string]string) map[string]string {
	flags := map[string]string{"sources": "all", "max-workers": "4"}
	if given["sites"]+given["skip-sites"] != "" {
		flags["network"] = "on"
	}
	maps.Copy(flags, given)
	return flags
}

// Settings is those of a site's pool, before the site has been asked.
func Settings(flags, variables map[string]string) (*settings.Settings, error) {
	return settings.Load(settings.Inputs{Sources: operator.Sources, Flags: withImplied(flags), Getenv: func(name string) string { return variables[name] }})
}
