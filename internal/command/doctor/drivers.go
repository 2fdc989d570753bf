package doctor

import (
	"context"

	"github.com/queuety-pool/queuety-pool/internal/sites/discovery"
	"github.com/queuety-pool/queuety-pool/internal/source/checkup"
	"github.com/queuety-pool/queuety-pool/internal/sources"
)

// This file runs the checks that the sources' drivers give.

// showToDrivers must come before any stage.
func (e *Exam) showToDrivers(t *discovery.Target) {
	for _, driver := range sources.Drivers {
		if examiner, hasChecks := driver.(checkup.Examiner); hasChecks {
			e.checks = append(e.checks, examiner.Checks())
		}
	}
	given := t.Settings
	e.shown = &checkup.Exam{
		Note: e.note, Advise: func(what string) { e.advice = append(e.advice, step(what)) },
		Wanted: given.Sources.Sources, Whichever: given.Sources.Whichever, Sources: t.Sources, Queues: given.Queues, Isolation: given.Isolation,
		Site: t.Site, Findings: t.Findings, Databases: t.Databases, IsNetwork: t.Network != nil, IsHosted: e.service.IsHost,
		CheckCompanion: func(ctx context.Context) bool { return e.checkCompanion(ctx, *t.Site) },
	}
}

func (e *Exam) runStage(ctx context.Context, stage checkup.Stage) {
	for _, checks := range e.checks {
		if check := checks[stage]; check != nil {
			check(ctx, e.shown)
		}
	}
}
