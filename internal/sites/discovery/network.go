package discovery

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/database"
	"github.com/queuety-pool/queuety-pool/internal/database/client"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/operator"
	"github.com/queuety-pool/queuety-pool/internal/php"
	"github.com/queuety-pool/queuety-pool/internal/settings"
	"github.com/queuety-pool/queuety-pool/internal/sites/roster"
	"github.com/queuety-pool/queuety-pool/internal/sources"
)

// This file finds a whole network. Its Target has the network's own tables, and what one of its sites has said.

// Network is what a Target has under --network.
type Network struct {
	Roster *roster.Roster
	// Sites is all that it had when ListSites was called.
	Sites []roster.Site

	inputs settings.Inputs
}

func (t *Target) discoverNetwork(ctx context.Context, inputs settings.Inputs, log *slog.Logger) error {
	if t.Site == nil {
		return settings.Errorf("%s needs WordPress: run this in its directory, or give --path", t.Settings.Cite(settings.Network))
	}
	if err := t.askAnySite(ctx, inputs, log); err != nil {
		return err
	}
	if t.Hello.SiteInNetwork == "" {
		return settings.Errorf("%s needs a multisite network, and %s is a single site", t.Settings.Cite(settings.Network), t.Site.Path)
	}
	prefix := t.wordPressTables().NetworkPrefix
	if t.Settings.Given(settings.DBPrefix) && t.Settings.DBPrefix != prefix {
		return settings.Errorf("%s would name other tables than the network's, which begin with %s; leave it unset", t.Settings.Cite(settings.DBPrefix), prefix)
	}
	ofPlugin, err := t.namePluginsTables(ctx)
	if err != nil {
		return err
	}
	list := newRoster(t.Settings, t.wordPressTables(), ofPlugin)
	for _, name := range t.Settings.Sources.Sources {
		if t.Settings.Sources.Requires(name) && !list.Sources.Has(name) {
			return settings.Errorf("%s cannot serve the source %s", t.Settings.Cite(settings.Network), name)
		}
	}
	t.locate(t.Findings.WordPress)
	tables, wordPress := list.TablesOf(1)
	t.Database.Tables, t.Database.WordPress, t.Database.IsNetwork = tables, &wordPress, true
	if err := t.openAsOne(); err != nil {
		return err
	}
	list.DB, t.Sources, t.Network = t.DB, list.Sources, &Network{Roster: list, inputs: inputs}
	return nil
}

// newRoster has those of the wanted sources that can be looked out for, and no DB yet.
func newRoster(given *settings.Settings, wordPress *database.WordPress, ofPlugin database.Tables) *roster.Roster {
	list := &roster.Roster{
		Selection: given.Sites, NetworkPrefix: wordPress.NetworkPrefix, Tables: ofPlugin, Charset: wordPress.Charset,
		HasDefaultQueue: jobs.HasDefaultQueue(given.Queues), Kinds: map[jobs.Source][]string{},
	}
	for _, name := range given.Sources.Sources {
		if scout := sources.ScoutOf(name); scout != nil {
			list.Sources, list.Kinds[name] = append(list.Sources, name), scout.TableKinds(name)
		}
	}
	return list
}

// isPartOfWhole reports whether a target that has asked its site is of a network, all of which the inputs mean.
func (t *Target) isPartOfWhole(inputs settings.Inputs) bool {
	return inputs.MeansWholeNetwork && t.Hello.SiteInNetwork != "" && !t.Settings.Given(settings.Network) && !t.Settings.Given(settings.URL)
}

const (
	// mostStandIns is how many other sites are tried, where the first does not load within askPatience.
	mostStandIns = 5
	askPatience  = 10 * time.Second
)

var errSlowToAnswer = fmt.Errorf("the site has not loaded after %s", askPatience)

// askAnySite asks the main site, or that of --url. If that one is broken or hangs, the others must still be served.
func (t *Target) askAnySite(ctx context.Context, inputs settings.Inputs, log *slog.Logger) error {
	askBriefly := func() (wasSlow bool, err error) {
		timed, cancel := context.WithTimeoutCause(ctx, askPatience, errSlowToAnswer)
		defer cancel()
		err = t.askWordPress(timed, inputs, log)
		return errors.Is(context.Cause(timed), errSlowToAnswer), err
	}
	first := t.Site
	wasSlow, err := askBriefly()
	if boot, failedToBoot := errors.AsType[*php.BootError](err); !failedToBoot || boot.Refused {
		return err
	}
	for _, site := range t.findStandIns(ctx) {
		t.Site = new(first.InNetwork(site.Site))
		if _, ofStandIn := askBriefly(); ofStandIn == nil {
			log.Warn("the network's first site does not load, so the pool's settings are taken from another", "site", site.URL, "error", err.Error())
			return nil
		}
	}
	t.Site = first
	if wasSlow { // they may all be slow, and none hang
		return t.askWordPress(ctx, inputs, log)
	}
	return err
}

// findStandIns is empty if the database has no network.
func (t *Target) findStandIns(ctx context.Context) []roster.Site {
	given := php.ReadConfig(ctx, *t.Site).Database
	if given == nil {
		return nil
	}
	db, err := client.Open(database.Location{Login: &given.Login})
	if err != nil {
		return nil
	}
	defer db.Close()
	list := roster.Roster{DB: db, Selection: t.Settings.Sites, NetworkPrefix: given.Prefix, Tables: t.Settings.Tables()}
	all, _ := list.Read(ctx)
	served := roster.Served(all)
	slices.Reverse(served) // the first is likely to be the one that has just failed
	return served[:min(len(served), mostStandIns)]
}

// namePluginsTables returns what follows a site's prefix in them. The plugin's connection may have another name for them than its settings.
func (t *Target) namePluginsTables(ctx context.Context) (database.Tables, error) {
	bySettings := database.NameTables("", t.Settings.TablePrefix, t.Settings.TableNames)
	if !t.hasPlugin() {
		return bySettings, nil
	}
	found, _, err := t.findPlugin(ctx)
	if err != nil {
		return bySettings, nil // the pool says so when this site has jobs
	}
	prefix := t.wordPressTables().Prefix
	if !found.Database.IsSame(t.Findings.WordPress.Database) || !strings.HasPrefix(found.Tables.Jobs, prefix) {
		plugin := operator.Sources.Among(pluginFinder.Sources())
		return bySettings, settings.Errorf("%s keeps the jobs of %s in %s of %s, and not beside that site's own tables, which %s needs; "+
			"leave %s out of --sources, and run a pool for it with --url",
			plugin.Titles(), t.Hello.SiteInNetwork, found.Tables.Jobs, found.Database.Name, t.Settings.Cite(settings.Network), plugin.Names("and"))
	}
	t.Findings.Plugin = found
	return found.Tables.Renamed(func(name string) string { return strings.TrimPrefix(name, prefix) }), nil
}
