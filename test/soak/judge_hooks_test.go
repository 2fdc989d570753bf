package main

import (
	"slices"
	"strings"
	"testing"

	"github.com/queuety-pool/queuety-pool/test/testbed/script"
)

func (h *hookRecord) note(name string, events ...string) {
	for _, event := range events {
		h.ledger = append(h.ledger, script.Entry{Event: event, Part: name, PID: runner, Parent: worker, Pool: "1.1", At: at(20), IdleSince: at(20)})
	}
}

func TestEachCheckOfHookJobsCanFail(t *testing.T) {
	killed := fault{effect: kills, began: at(20), ended: at(21), killed: []int{worker}}
	for _, c := range []struct {
		breached string
		spoil    func(*record)
	}{
		{"", func(*record) {}},
		{"twice", func(r *record) { r.hooks.note("action2", script.Started, script.Ended); r.faults = []fault{killed} }},
		{"one at a time", func(r *record) { r.hooks.note("action2", script.Overlap) }},
		{"own site", func(r *record) { r.hooks.note("action2", astray) }},
		{"in order", func(r *record) { r.hooks.actions["action1"] = actionRow{id: 3, status: "complete"} }},
		{"explained", func(r *record) { r.hooks.note("event3", planned) }},
		{"explained", func(r *record) { r.hooks.note("event3", planned, script.Started) }},
		{"", func(r *record) { r.hooks.note("event3", planned, script.Started); r.faults = []fault{killed} }},
		{"row says", func(r *record) {
			r.hooks.actions["action2"] = actionRow{id: 2, status: "failed", lastLogged: "action failed"}
		}},
		{"row says", func(r *record) { r.hooks.actions["action2"] = actionRow{id: 2, status: "in-progress"} }},
		{"recurrence", func(r *record) { r.hooks.recurrences["event"] = 0 }},
	} {
		r := &record{hooks: &hookRecord{
			actions: map[string]actionRow{"action1": {id: 1, status: "complete"}, "action2": {id: 2, status: "complete"}}, recurrences: map[string]int{"event": 1},
		}}
		r.hooks.note("action1", planned, script.Started, script.Ended)
		r.hooks.note("action2", planned, script.Started, script.Ended)
		c.spoil(r)
		breached := slices.DeleteFunc(r.checksOfHooks(), func(c check) bool { return len(c.breaches) == 0 })
		isAsWanted := c.breached == "" && len(breached) == 0 || c.breached != "" && len(breached) == 1 && strings.Contains(breached[0].name, c.breached)
		if !isAsWanted {
			t.Errorf("want a breach of %q, and got %v", c.breached, breached)
		}
	}
}
