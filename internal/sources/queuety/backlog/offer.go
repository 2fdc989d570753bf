package backlog

import (
	"github.com/queuety-pool/queuety-pool/internal/source"
	"github.com/queuety-pool/queuety-pool/internal/sources/queuety/admission"
)

// Boot names the kind of PHP process that has loaded the plugin.
const Boot = "queuety"

// Terms is those of an offer.
type Terms struct {
	// GivenUp is the handlers that no pool seems to have.
	GivenUp []string `json:"given_up"`
}

// flight is what the backlog keeps of an open offer. It is the offer's source.Bundler.
type flight struct {
	*source.Offer
	backlog *Backlog
	ticket  *admission.Ticket
	lane    *lane
	// followers is set only until the child has answered.
	followers []entry
}

// takeEstimate gives the offer that of its ticket.
func (f *flight) takeEstimate() {
	f.Estimate = source.Estimate{Kind: f.ticket.Kind, Baseline: f.ticket.Baseline, Need: f.ticket.Need}
}
