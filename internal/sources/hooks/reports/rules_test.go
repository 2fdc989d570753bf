package reports

import (
	"fmt"
	"slices"
	"testing"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/source/report"
	"github.com/queuety-pool/queuety-pool/internal/sources/names"
)

func TestWhichVerbsAnIdleJobTakes(t *testing.T) {
	for _, c := range []struct {
		source       jobs.Source
		status, want string
	}{
		{names.Actions, report.Pending, "[cancel bury delete]"},
		{names.Actions, report.Processing, "[]"},
		{names.Actions, report.Completed, "[retry delete]"},
		{names.Actions, report.Failed, "[retry bury delete]"},
		{names.Actions, report.Canceled, "[retry bury delete]"},
		{names.Cron, report.Pending, "[cancel bury delete]"},
		{names.Cron, report.Failed, "[retry bury delete]"},
	} {
		taken := slices.DeleteFunc([]report.Verb{report.Retry, report.Cancel, report.Bury, report.Delete}, func(verb report.Verb) bool {
			return refusesIdle(verb, jobs.Ref{Source: c.source, ID: 1}, c.status) != nil
		})
		if fmt.Sprint(taken) != c.want {
			t.Errorf("%s, %s: takes %v, want %s", c.source, c.status, taken, c.want)
		}
	}
}

// The change has neither a site nor a database, so it would fail if it went on to use either.
func TestBuryOfWhatIsGivenUpChangesNothing(t *testing.T) {
	c := &change{Change: report.Change{Verb: report.Bury}}
	for _, source := range []jobs.Source{names.Actions, names.Cron} {
		refusal, err := c.changeIdle(t.Context(), jobs.Ref{Source: source, ID: 1}, report.State{Status: report.Failed})
		if refusal != nil || err != nil {
			t.Errorf("%s: got %v, %v", source, refusal, err)
		}
	}
}
