// Package discovery finds what a command works on: the site, the effective settings and the database.
package discovery

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"github.com/queuety-pool/queuety-pool/internal/database"
	"github.com/queuety-pool/queuety-pool/internal/database/client"
	"github.com/queuety-pool/queuety-pool/internal/database/dberr"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/php"
	"github.com/queuety-pool/queuety-pool/internal/settings"
	"github.com/queuety-pool/queuety-pool/internal/sites"
	"github.com/queuety-pool/queuety-pool/internal/source"
	"github.com/queuety-pool/queuety-pool/internal/sources"
)

// Target is a site's jobs and what goes with them. Its databases have not connected yet.
type Target struct {
	Settings *settings.Settings
	Site     *sites.Site // nil without a site
	// Hello is what the site has said of itself, and Findings what it has said of its sources.
	Hello    php.Hello
	Findings source.Findings
	// Boot and Size are those of the process which has said so.
	Boot php.Boot
	Size int64
	// Sources is those of the wanted ones that the site has.
	Sources jobs.Sources

	source.Databases
	// Database is where DB is, and WordPressLocation where WordPressDB is.
	Database          database.Location
	WordPressLocation *database.Location
	// Network is set under --network. Sources is then all the wanted ones that a network can serve.
	Network *Network
	// IsHosted says that a host serves the site, as far as Prepare has found.
	IsHosted bool
}

// Discover boots the site, if there is one, and opens the databases.
func Discover(ctx context.Context, inputs settings.Inputs, site *sites.Site, log *slog.Logger) (*Target, error) {
	given, err := settings.Load(inputs)
	if err != nil {
		return nil, err
	}
	dsn, err := givenDSN(given)
	if err != nil {
		return nil, err
	}
	t := &Target{Settings: given, Site: site, Sources: slices.DeleteFunc(slices.Clone(given.Sources.Sources), sources.NeedsWordPress), Database: database.Location{DSN: dsn}}
	t.Database.Tables, t.Database.Lease = t.Settings.Tables(), jobs.Lease(t.Settings.Lease)
	if given.Network {
		return t, t.discoverNetwork(ctx, inputs, log)
	}
	if site == nil || site.Path == "" {
		if err := checkWithoutWordPress(given); err != nil {
			return nil, err
		}
	}
	switch {
	case site != nil:
		if err := t.askSite(ctx, inputs, log); err != nil {
			return nil, err
		}
		if t.isPartOfWhole(inputs) {
			inputs.Flags = maps.Clone(inputs.Flags)
			inputs.Flags["network"] = "on"
			return Discover(ctx, inputs, site, log)
		}
	case t.Database.DSN == "":
		return nil, settings.Errorf("no database: run this in a WordPress directory, or give --path, --bootstrap, --dsn or --dsn-file")
	}
	return t, t.open()
}

// Transient reports whether an error from Discover, or from the store's first use, may pass by itself.
func Transient(err error) bool {
	if boot, ok := errors.AsType[*php.BootError](err); ok {
		return !boot.Refused
	}
	_, wrong := errors.AsType[settings.Error](err)
	return !wrong && !dberr.Permanent(err)
}

const longestDSN = 4096

func givenDSN(s *settings.Settings) (string, error) {
	dsn, name := s.DSN, settings.DSN
	if s.DSNFile != "" {
		name = settings.DSNFile
		content, err := ReadText(s.DSNFile, longestDSN)
		if err != nil {
			return "", settings.Errorf("%s: %w", s.Cite(name), err)
		}
		dsn = strings.TrimSpace(content)
		if dsn == "" || strings.ContainsAny(dsn, "\r\n") {
			return "", settings.Errorf("%s: %s must hold one DSN, on one line", s.Cite(name), s.DSNFile)
		}
	}
	if dsn == "" {
		return "", nil
	}
	if err := client.CheckDSN(dsn); err != nil {
		return "", settings.Errorf("%s %w", s.Cite(name), err)
	}
	return dsn, nil
}
