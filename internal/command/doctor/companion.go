package doctor

import (
	"context"
	"log/slog"

	"github.com/queuety-pool/queuety-pool/internal/companion"
	"github.com/queuety-pool/queuety-pool/internal/sites"
	"github.com/queuety-pool/queuety-pool/internal/sites/discovery"
)

func (e *Exam) checkCompanion(ctx context.Context, site sites.Site) (isInstalled bool) {
	const check = "companion"
	state := companion.Missing
	folder, err := companion.Find(ctx, site, slog.New(slog.DiscardHandler))
	if err == nil {
		state, err = folder.State()
	}
	switch {
	case err != nil:
		e.note(check, Warn, "whether it is installed could not be found out: %v", err)
	case state == companion.Current:
		e.note(check, OK, "it is installed")
	case state == companion.Outdated:
		e.note(check, Warn, "%s is of another version; run `queuety-pool companion install`", folder.File())
	default:
		e.note(check, OK, "it is not installed; `queuety-pool companion install` would keep web requests from erasing each other's events")
	}
	if err == nil && state != companion.Current {
		e.advice = append(e.advice, e.companionStep(site, state))
	}
	return state == companion.Current || state == companion.Outdated
}

func (e *Exam) companionStep(site sites.Site, state companion.State) Step {
	command := "queuety-pool companion install --path=" + shellWord(site.Path)
	if e.Settings.OSUser != "" && e.Settings.OSUser != discovery.SiteOwner {
		command += " --os-user=" + shellWord(e.Settings.OSUser)
	}
	if e.service.Unit != nil {
		command = "sudo " + command
	}
	if state == companion.Outdated {
		return step("Bring the companion up to date.", command)
	}
	return step("If you wish, install the companion. It is one must-use plugin, which keeps web requests from erasing each other's events.", command)
}
