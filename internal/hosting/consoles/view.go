package consoles

import (
	"fmt"
	"slices"

	"github.com/queuety-pool/queuety-pool/internal/hosting"
	"github.com/queuety-pool/queuety-pool/internal/operator/console"
)

// View is that of console.HostConfig. Without a host that runs, it has the sites that one would find.
func (c *Consoles) View() console.HostView {
	status, err := hosting.Ask(c.state)
	view := console.HostView{Summary: fmt.Sprintf("%d of %d workers busy", status.Held, status.Workers), Complaints: status.Complaints}
	if err != nil {
		plan, _ := c.given.Read() // the command has checked it
		found, complaints := plan.Find()
		view = console.HostView{Summary: "not running", Complaints: append(complaints, "No job is run: "+err.Error()+".")}
		for _, install := range found {
			row := hosting.SiteStatus{Site: install.Path, User: install.User.Name, State: "not served", Problem: install.Refusal}
			if install.Refusal != "" {
				row.State = hosting.Refused
			}
			status.Sites = append(status.Sites, row)
		}
	}
	for _, s := range status.Sites {
		view.Sites = append(view.Sites, console.HostSite{
			Path: s.Site, URL: s.URL, User: s.User, State: s.State, IsRefused: s.State == hosting.Refused, IsBad: s.IsBad(), Trouble: s.Trouble(),
			Workers: s.Workers, Completed: s.Completed, Failed: s.Failed, NextJob: s.NextJob, HasPool: s.State == hosting.Working || s.State == hosting.Ready,
		})
	}
	// Rows that moved as their sites work could not be clicked.
	gravity := func(s console.HostSite) int { return slices.Index([]bool{s.IsBad, len(s.Trouble) > 0, true}, true) }
	slices.SortStableFunc(view.Sites, func(a, b console.HostSite) int { return gravity(a) - gravity(b) })
	return view
}
