package wire

import (
	"github.com/queuety-pool/queuety-pool/internal/database"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
)

// Site is what differs from one site of a network to the next. It takes the place of what Start has said.
type Site struct {
	jobs.Site `json:"name"`
	Tables    database.Tables    `json:"tables"`
	WordPress database.WordPress `json:"wordpress"`
	Policy    jobs.Policy        `json:"policy"`
	Budgets   jobs.Budgets       `json:"budgets"`
}

// Name is the zero jobs.Site for nil.
func (s *Site) Name() jobs.Site {
	if s == nil {
		return jobs.Site{}
	}
	return s.Site
}

// SiteNews is what a child has found as it booted a site of a network.
type SiteNews struct {
	ID uint64 `json:"id"`
	// Failure is why the site does not load, if it does not.
	Failure string `json:"failure,omitempty"`
	// InMaintenance says that Failure is only about an update of the site.
	InMaintenance bool `json:"in_maintenance,omitempty"`
	// Hidden is the sources whose jobs must not be taken from what SQL shows.
	Hidden jobs.Sources `json:"hidden,omitempty"`
}
