// Package discovery finds what a command works on: the site, the effective settings and the database.
package discovery

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"

	"github.com/queuety-pool/queuety-pool/internal/database"
	"github.com/queuety-pool/queuety-pool/internal/database/client"
	"github.com/queuety-pool/queuety-pool/internal/database/dberr"
	"github.com/queuety-pool/queuety-pool/internal/handlers/php"
	"github.com/queuety-pool/queuety-pool/internal/handlers/plugin"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/operator"
	"github.com/queuety-pool/queuety-pool/internal/settings"
	"github.com/queuety-pool/queuety-pool/internal/sites"
	"github.com/queuety-pool/queuety-pool/store"
)

// Target is a queue and what goes with it. Its store has not connected yet.
type Target struct {
	Settings *settings.Settings
	Site     *sites.Site // nil without a site
	// Hello and Plugin are what the site has said of itself and of Queuety.
	Hello  php.Hello
	Plugin plugin.Findings
	// Boot and Size are those of the process which has said so.
	Boot     php.Boot
	Size     int64
	Database database.Location
	Store    *store.Store
}

// Discover boots the site, if there is one, and opens the store.
func Discover(ctx context.Context, inputs settings.Inputs, site *sites.Site, log *slog.Logger) (*Target, error) {
	given, err := settings.Load(inputs)
	if err != nil {
		return nil, err
	}
	dsn, err := givenDSN(given)
	if err != nil {
		return nil, err
	}
	t := &Target{Settings: given, Site: site, Database: database.Location{DSN: dsn}}
	t.Database.Tables, t.Database.Lease = t.Settings.Tables(), jobs.Lease(t.Settings.Lease)
	switch {
	case site != nil:
		if err := t.askSite(ctx, inputs, log); err != nil {
			return nil, err
		}
	case t.Database.DSN == "":
		return nil, settings.Errorf("no database: run this in a WordPress directory, or give --path, --bootstrap, --dsn or --dsn-file")
	}
	t.Store, err = store.Open(t.Database)
	return t, err
}

// Operator asks and changes the target's queue.
func (t *Target) Operator() *operator.Operator { return operator.New(t.Store, t.Settings.Budgets) }

// Transient reports whether an error from Discover, or from the store's first use, may pass by itself.
func Transient(err error) bool {
	if boot, ok := errors.AsType[*php.BootError](err); ok {
		return !boot.Refused
	}
	_, wrong := errors.AsType[settings.Error](err)
	return !wrong && !dberr.Permanent(err)
}

func (t *Target) askSite(ctx context.Context, inputs settings.Inputs, log *slog.Logger) error {
	process, err := php.Start(ctx, php.Config{Site: *t.Site, Adapter: plugin.Adapter, ListFiles: true, Log: log})
	boot, failedToBoot := errors.AsType[*php.BootError](err)
	databaseMayBeWhy := failedToBoot && !boot.Refused && boot.Database != nil
	if databaseMayBeWhy {
		// WordPress says the same of an outage and of a wrong password; the server does not.
		if cause := ping(ctx, boot.Database); cause != nil {
			return fmt.Errorf("the site did not load: %w", cause)
		}
	}
	if err != nil {
		return err
	}
	t.Hello, t.Boot, t.Size = process.Hello, process.Boot, process.Size()
	process.Close()
	t.Plugin, err = plugin.FindingsOf(process)
	if err != nil {
		return err
	}
	inputs.Constants = t.Hello.Constants
	t.Settings, err = settings.Load(inputs)
	if err != nil {
		return err
	}
	if t.Database.DSN == "" {
		t.Database.Login = &t.Plugin.Database.Login
		t.Database.DSN = client.DSNOf(t.Database.Login)
	}
	if t.Site.URL == "" && t.Hello.SiteInNetwork != "" {
		pinned := *t.Site
		pinned.URL, pinned.URLIsFound = t.Hello.SiteInNetwork, true
		t.Site = &pinned
	}
	t.Database.Tables = t.Plugin.Tables
	return t.Settings.CheckTables(t.Plugin.Tables, t.Plugin.Database.Prefix, t.Plugin.TablePrefix)
}

func ping(ctx context.Context, given *php.Database) error {
	db, err := client.Open(database.Location{Login: &given.Login})
	if err != nil {
		return err
	}
	defer db.Close()
	return db.Ping(ctx)
}

const longestDSN = 4096

func givenDSN(s *settings.Settings) (string, error) {
	dsn, name := s.DSN, settings.DSN
	if s.DSNFile != "" {
		name = settings.DSNFile
		content, err := readText(s.DSNFile, longestDSN)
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
