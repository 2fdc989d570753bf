package console

import (
	"context"

	"github.com/queuety-pool/queuety-pool/internal/operator"
	"github.com/queuety-pool/queuety-pool/internal/operator/pages"
)

func (v *visit) fetchFleet(into *pages.Answer[operator.Fleet]) {
	fetch(v, into, "fleet", func(ctx context.Context, r operator.Reports) (operator.Fleet, error) { return r.Fleet(ctx, "") })
}

type machineView struct {
	Fleet    pages.Answer[operator.Fleet]
	Jobs     pages.Answer[[]operator.RunningJob]
	Machines pages.Machines
	Running  []pages.RunningJob
}

func (c *Console) machines(v *visit) error {
	view := &machineView{}
	v.fetchFleet(&view.Fleet)
	fetch(v, &view.Jobs, "running", func(ctx context.Context, r operator.Reports) ([]operator.RunningJob, error) {
		return r.Running(ctx, nil)
	})
	v.reading.Wait()
	view.Machines = pages.SortMachines(view.Fleet.Value.Machines, "")
	for _, job := range view.Jobs.Value {
		row := pages.Elsewhere(job, view.Jobs.Age)
		if row.Link = v.ToJob(job.Place, job.Source.Name(), job.ID); job.SiteID != 0 {
			row.SiteLink = v.To("", "site", job.SiteID)
		}
		view.Running = append(view.Running, row)
	}
	return v.showLive("machines", "Machines", view)
}
