package main

import (
	"strings"
	"testing"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/testbed/script"
)

var epoch = time.Unix(1e9, 0)

func at(seconds int) time.Time { return epoch.Add(time.Duration(seconds) * time.Second) }

func (r *record) ran(job uint64, second int, events ...string) {
	for _, event := range events {
		r.ledger = append(r.ledger, script.Entry{Event: event, Job: job, PID: 7, Pool: "1.1", At: at(second)})
	}
}

func TestEachCheckFailsAloneOnItsOwnBreach(t *testing.T) {
	again := func(faults ...fault) func(*record) {
		return func(r *record) { r.ran(2, 30, script.Started, script.Ended); r.faults = faults }
	}
	outage := func(from, to int, pools string) fault {
		return fault{began: at(from), ended: at(to), outage: true, cutOff: pools}
	}
	for name, test := range map[string]struct {
		change func(*record)
		breach string
	}{
		"nothing":                    {func(*record) {}, ""},
		"a stranded job":             {func(r *record) { r.statuses[2] = "processing" }, "ended as it should"},
		"a job that never ran":       {func(r *record) { r.statuses[3] = completed }, "ran to its end"},
		"an early dependant":         {func(r *record) { r.plans[1] = plan{completed, 2} }, "ran to its end"},
		"an overlap":                 {func(r *record) { r.ran(1, 9, script.Overlap) }, "overlapped"},
		"a crowded group":            {func(r *record) { r.ran(1, 9, script.OverGroup) }, "group limit"},
		"a crowded pool":             {func(r *record) { r.ran(1, 9, script.OverPool) }, "maximum"},
		"a connection":               {func(r *record) { r.connections = 1 }, "is left"},
		"a leak":                     {func(r *record) { r.footprints = []footprint{{}, {}, {}, {descriptors: 50}} }, "flat"},
		"a repeat":                   {again(), "explained"},
		"a repeat after a kill":      {again(fault{began: at(3), ended: at(3), killed: []int{7}}), ""},
		"after another's kill":       {again(fault{began: at(3), ended: at(3), killed: []int{8}}), "explained"},
		"after a long outage":        {again(outage(3, 20, "")), ""},
		"after two that make one":    {again(outage(3, 6, "1."), outage(6, 9, "")), ""},
		"after a short outage":       {again(outage(3, 5, "")), "explained"},
		"after another's outage":     {again(outage(3, 20, "2.")), "explained"},
		"before the outage had come": {again(outage(40, 60, "")), "explained"},
	} {
		r := &record{plans: map[uint64]plan{1: {completed, 0}, 2: {completed, 1}}, statuses: map[uint64]string{1: completed, 2: completed}}
		r.ran(1, 1, script.Started, script.Faulted, script.Started, script.Ended)
		r.ran(2, 2, script.Started, script.Ended)
		test.change(r)
		for _, c := range r.checks() {
			if want := test.breach != "" && strings.Contains(c.name, test.breach); want != (len(c.breaches) > 0) {
				t.Errorf("%s: %q found %q", name, c.name, c.breaches)
			}
		}
	}
}
