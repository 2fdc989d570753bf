package discovery

import (
	"strings"

	"github.com/queuety-pool/queuety-pool/internal/database"
	"github.com/queuety-pool/queuety-pool/internal/database/client"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/operator"
	"github.com/queuety-pool/queuety-pool/internal/settings"
	"github.com/queuety-pool/queuety-pool/internal/sites/roster"
)

// This file lets another process read a target's jobs without booting its site.

// Description is a target as JSON can carry it. It has the site's login.
type Description struct {
	Database database.Location
	// Apart is WordPress's, where the plugin keeps its jobs in another database.
	Apart     *database.Location
	IsNetwork bool
	Sources   jobs.Sources
	Budgets   jobs.Budgets
	// Flags is those that say which jobs are wanted.
	Flags map[string]string
}

// Describe is nil for a target that has not asked WordPress.
func (t *Target) Describe() *Description {
	if t.WordPressDB == nil {
		return nil
	}
	d := &Description{Database: t.Database, IsNetwork: t.Network != nil, Sources: t.Sources, Budgets: t.Settings.Budgets, Flags: map[string]string{}}
	if t.WordPressDB != t.DB {
		d.Apart = t.WordPressLocation
	}
	for _, name := range []settings.Name{settings.Sources, settings.Queue, settings.Network, settings.Sites, settings.SkipSites} {
		if t.Settings.Given(name) {
			d.Flags[name.Flag()] = t.Settings.Values[name].Text
		}
	}
	return d
}

// Reopened is a described target. It has no site to boot.
type Reopened struct {
	*Target
	// Roster lists a lone site too.
	Roster *roster.Roster
	// HidesJobs says that the site has some in tables which the roster does not know.
	HidesJobs bool
}

// Reopen connects to nothing yet. It reads only as much as the allowance has left.
func (d Description) Reopen(allowance *database.Allowance) (*Reopened, error) {
	given, err := settings.Load(settings.Inputs{Sources: operator.Sources, Flags: d.Flags, Getenv: func(string) string { return "" }})
	if err != nil {
		return nil, err
	}
	given.Budgets = d.Budgets
	// As for a network, a table that is locked must not keep a statement waiting.
	d.Database.IsNetwork, d.Database.Allowance = true, allowance
	t := &Target{Settings: given, Database: d.Database, Sources: d.Sources, IsHosted: true}
	err = t.openAsOne()
	if d.Apart != nil && err == nil {
		t.WordPressLocation = new(*d.Apart)
		t.WordPressLocation.IsNetwork, t.WordPressLocation.Allowance = true, allowance
		t.WordPressDB, err = client.Open(*t.WordPressLocation)
	}
	if err != nil {
		return nil, err
	}

	wordPress := t.WordPressDB.WordPress
	ofPlugin := d.Database.Tables.Renamed(func(name string) string { return strings.TrimPrefix(name, wordPress.Prefix) })
	r := &Reopened{Target: t, Roster: newRoster(given, wordPress, ofPlugin)}
	r.Roster.DB = t.WordPressDB
	if d.IsNetwork {
		t.Network = &Network{Roster: r.Roster}
		return r, nil
	}
	r.Roster.Lone = wordPress.Blog
	r.HidesJobs = d.Apart != nil || !strings.HasPrefix(d.Database.Tables.Jobs, wordPress.Prefix)
	return r, nil
}
