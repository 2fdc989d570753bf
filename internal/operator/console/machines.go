package console

import (
	"context"

	"github.com/queuety-pool/queuety-pool/internal/operator"
	"github.com/queuety-pool/queuety-pool/internal/operator/pages"
)

func (v *visit) fetchFleet(into *pages.Answer[operator.Fleet]) {
	fetch(v, into, "fleet", func(ctx context.Context, scope operator.Scope) (operator.Fleet, error) { return scope.Fleet(ctx, "") })
}

type machineView struct {
	Fleet    pages.Answer[operator.Fleet]
	Jobs     pages.Answer[[]pages.RunningJob]
	Machines pages.Machines
	Running  []pages.RunningJob
}

func readRunning(ctx context.Context, scope operator.Scope) (rows []pages.RunningJob, err error) {
	running, err := scope.Running(ctx, nil)
	if len(running) == 0 {
		return nil, err
	}
	fleet, err := scope.Fleet(ctx, "")
	for _, job := range running {
		rows = append(rows, pages.Elsewhere(job, fleet.Machines, 0))
	}
	return rows, err
}

func (c *Console) machines(v *visit) error {
	view := &machineView{}
	v.fetchFleet(&view.Fleet)
	fetch(v, &view.Jobs, "running", readRunning)
	v.reading.Wait()
	view.Machines = pages.SortMachines(view.Fleet.Value.Machines, "")
	for _, row := range view.Jobs.Value {
		row.Link = v.ToJob(row.Place, row.Source.Name(), row.ID)
		if row.SiteID != 0 {
			row.SiteLink = v.To("", "site", row.SiteID)
		}
		view.Running = append(view.Running, row)
	}
	return v.showLive("machines", "Machines", view)
}
