// Package doctor checks whether a pool could run here, and says what is left to do.
package doctor

import (
	"context"
	"fmt"
	"log/slog"
	"strings"

	"github.com/queuety-pool/queuety-pool/internal/linux/crontab"
	"github.com/queuety-pool/queuety-pool/internal/operator"
	"github.com/queuety-pool/queuety-pool/internal/operator/printable"
	"github.com/queuety-pool/queuety-pool/internal/settings"
	"github.com/queuety-pool/queuety-pool/internal/sites"
	"github.com/queuety-pool/queuety-pool/internal/sites/discovery"
	"github.com/queuety-pool/queuety-pool/internal/source/checkup"
)

// The results of a check.
const (
	OK   = checkup.OK
	Warn = checkup.Warn
	Fail = checkup.Fail
)

// Finding is the result of one check.
type Finding struct {
	Check  string `json:"check"`
	Result string `json:"result"`
	Detail string `json:"detail"`
}

// Exam is what was found, under the settings that were in effect.
type Exam struct {
	Settings *settings.Settings
	Findings []Finding

	// shown is what the drivers' checks see.
	shown  *checkup.Exam
	checks []checkup.Checks

	// The rest is for the steps.
	service Service
	crontab []crontab.Line
	// hostedPath is the site's, if a host has served it lately.
	hostedPath     string
	takeover       takeover
	leavesOutSites bool
	unitLimits     []string
	advice         []Step
}

func (e *Exam) note(check, result, format string, args ...any) {
	e.Findings = append(e.Findings, Finding{check, result, printable.WithoutPasswords(fmt.Sprintf(format, args...))})
}

// Examine runs every check that those before it leave possible. It changes nothing.
func Examine(ctx context.Context, inputs settings.Inputs, s *settings.Settings, service Service, log *slog.Logger) *Exam {
	e := &Exam{Settings: s, service: service, crontab: service.Crontab}
	if !service.IsHost {
		e.crontab = crontab.Read() // while it may still be root
	}
	e.noteService()
	if err := s.CheckWeights(); err != nil {
		e.note("weights", Fail, "%v", err)
	}
	found, err := discovery.FindSite(s)
	if err != nil {
		e.note("site", Fail, "%v", err)
		return e
	}
	site := found.Site
	if len(found.Files) > 0 {
		e.note("wp-cli", OK, "read %s", strings.Join(found.Files, ", then "))
	}
	for _, warning := range found.Warnings {
		e.note("wp-cli", Warn, "%s", warning)
	}
	if !e.becomeOSUser(&inputs, site) {
		return e
	}
	loaded := e.checkTarget(ctx, inputs, site, log)
	residents := e.checkChild(site)
	if service.IsHost {
		return e // the limits and the notices are the host's
	}
	loaded.residents = e.checkResidents(ctx, residents)
	e.checkMemory(site != nil, loaded)
	e.checkSystemLimits()
	e.checkStopTimeout()
	e.checkNotices()
	return e
}

// checkTarget checks the site and the database, and returns what the site takes, if it loads.
func (e *Exam) checkTarget(ctx context.Context, inputs settings.Inputs, site *sites.Site, log *slog.Logger) (loaded footprint) {
	target, err := discovery.Discover(ctx, inputs, site, log)
	switch {
	case err != nil && site != nil:
		e.note("site", Fail, "%v; mend that, then run doctor again", err)
		return loaded
	case err != nil:
		e.note("database", Fail, "%v", err)
		return loaded
	}
	defer target.Close()
	e.Settings = target.Settings
	e.showToDrivers(target)
	e.checkSite(ctx, target)
	var largestHeap int64
	if target.Network != nil {
		largestHeap = e.checkNetwork(ctx, target)
	} else {
		e.runStage(ctx, checkup.LoneSite)
		e.checkOneOfMany(ctx, target)
	}
	e.takeover = takeoverOf(target)
	if target.WordPressDB != nil && operator.HasHost(ctx, target.DB) {
		e.hostedPath = target.Site.Path
	}
	e.runStage(ctx, checkup.Requests)
	e.checkDatabase(ctx, target)
	if target.Network != nil {
		e.checkSitesTables(ctx, target)
	}
	if site != nil {
		loaded = e.checkTemplate(ctx, target)
	}
	loaded.heap = max(loaded.heap, largestHeap)
	return loaded
}

func (e *Exam) checkSite(ctx context.Context, t *discovery.Target) {
	if t.Site == nil {
		e.note("site", OK, "none: PHP jobs fail, and workflows and batches are left alone; give --path if there are any")
		return
	}
	e.shown.Loads = checkup.Loads{What: "WordPress", User: t.Site.User}
	e.runStage(ctx, checkup.Loaded)
	loads := fmt.Sprintf("%s%s loads %s on PHP %s", t.Site.Path, t.Site.Bootstrap, e.shown.Loads.What, t.Hello.PHPVersion)
	if t.Hello.SiteInNetwork != "" {
		loads += ", for the network's site " + t.Hello.SiteInNetwork
	}
	if user := e.shown.Loads.User; user != "" {
		loads += ", as the user " + user
	}
	if t.Site.Address.IsKnown() && t.Network == nil {
		loads += "; actions and events run at " + t.Site.Address.SiteURL
	}
	e.note("site", OK, "%s", loads)
	e.runStage(ctx, checkup.Site)
}
