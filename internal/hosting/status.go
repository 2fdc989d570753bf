package hosting

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/hosting/installs"
	"github.com/queuety-pool/queuety-pool/internal/hosting/link"
	"github.com/queuety-pool/queuety-pool/internal/linux/memory"
	"github.com/queuety-pool/queuety-pool/internal/operator/attention"
	"github.com/queuety-pool/queuety-pool/internal/operator/control"
	"github.com/queuety-pool/queuety-pool/internal/source/report"
	"github.com/queuety-pool/queuety-pool/pool"
)

// This file says how the host is, for its commands, its probes and systemd.

// Status is the host at one moment.
type Status struct {
	Given                installs.Given
	PHP                  string
	Workers, Held        int
	HasFound, IsDraining bool
	Reloads              int
	// Complaints is about the file and its patterns.
	Complaints []string
	Room       memory.Headroom
	Sites      []SiteStatus
}

// The states of a site.
const (
	Refused  = "refused"
	Failing  = "failing"
	Updating = "updating"
	Starting = "starting"
	Working  = "working"
	Queued   = "queued" // for a worker
	Ready    = "ready"  // it has a pool, and no job that can start
	Idle     = "idle"
)

// States has the gravest first.
var States = []string{Refused, Failing, Updating, Queued, Starting, Working, Ready, Idle}

// SiteStatus is a row of host status.
type SiteStatus struct {
	Site    string `json:"site"`
	User    string `json:"user"`
	URL     string `json:"url"`
	State   string `json:"state"`
	Workers int    `json:"workers"`
	// NextJob is known only while it has no pool, and QueuedS is for how long it has waited for a worker.
	NextJob   *string `json:"next_job"`
	QueuedS   int64   `json:"queued_s"`
	Completed int64   `json:"completed"`
	Failed    int64   `json:"failed"`
	MemoryMB  int64   `json:"memory_mb"`
	// Problem is why it is refused or failing.
	Problem   string      `json:"problem"`
	Attention []Attention `json:"attention"`
}

// IsBad reports whether none of its jobs can run.
func (s SiteStatus) IsBad() bool { return s.State == Refused || s.State == Failing }

// Trouble is its problem, and all else that needs attention.
func (s SiteStatus) Trouble() (all []string) {
	if s.IsBad() {
		all = append(all, s.Problem)
	}
	for _, c := range s.Attention {
		subsite := strings.TrimSpace(strings.TrimPrefix(c.Site, s.Site))
		switch {
		case subsite != "":
			all = append(all, subsite+": "+c.Text)
		case !s.IsBad() || (c.Kind != attention.Site && c.Kind != attention.Database):
			all = append(all, c.Text)
		}
	}
	return all
}

// Attention is one thing that needs it.
type Attention struct {
	Kind    attention.Kind `json:"kind"`
	Site    string         `json:"site"`
	Text    string         `json:"text"`
	Command string         `json:"command"`
}

// Ask returns the status of the host that has that folder.
func Ask(state string) (status Status, err error) {
	err = control.Sites(ControlSocket(state), &status)
	switch {
	case errors.Is(err, fs.ErrPermission):
		return status, fmt.Errorf("only root may ask the host at %s; use sudo", state)
	case err != nil:
		return status, fmt.Errorf("no host is running with --state=%s", state)
	}
	return status, nil
}

// status asks the loop, so an answer also shows that the loop turns.
func (h *host) status(ctx context.Context) (Status, error) {
	answer := make(chan Status, 1)
	select {
	case h.events <- func(now time.Time) { answer <- h.statusAt(now) }:
	case <-ctx.Done():
	}
	select {
	case status := <-answer:
		return status, nil
	case <-ctx.Done():
		return Status{}, errors.New("the host's loop does not answer")
	}
}

func (h *host) statusAt(now time.Time) Status {
	status := Status{
		Given: h.Given, PHP: h.Given.Flags["php"], Workers: h.Workers, HasFound: h.hasFound, IsDraining: h.isDraining(), Reloads: h.reloads,
		Complaints: slices.Clone(h.complaints), Room: h.room, Sites: []SiteStatus{},
	}
	if h.fileFault != "" {
		status.Complaints = append(status.Complaints, "the host runs with the last good settings: "+h.fileFault)
	}
	if h.isDraining() {
		status.Complaints = append(status.Complaints, "the host is stopping, and starts no job")
	}
	for _, s := range h.inOrder() {
		if !s.isGone || len(s.visits()) > 0 {
			row := s.statusAt(now)
			status.Sites, status.Held = append(status.Sites, row), status.Held+row.Workers
		}
	}
	return status
}

func (s *site) statusAt(now time.Time) SiteStatus {
	row := SiteStatus{Site: s.Path, User: s.User.Name, URL: s.url, State: s.state(now), Workers: s.finishing(), MemoryMB: s.bytes >> 20, Problem: s.refusal(), Attention: []Attention{}}
	row.Completed, row.Failed = s.counts()
	if s.visit != nil {
		row.Workers += s.visit.report.Busy
	}
	if !s.due.IsZero() && s.isServed() {
		row.NextJob = new(report.DateTime(s.due))
	}
	if since := s.share.WaitingSince; row.State == Queued && !since.IsZero() {
		row.QueuedS = int64(max(now.Sub(since), 0).Seconds())
	}
	if s.failure != nil && row.Problem == "" {
		row.Problem = s.failure.Why
	}
	for _, c := range s.attention(now) {
		row.Attention = append(row.Attention, Attention{c.Kind, c.Site, c.Text, c.Command})
	}
	return row
}

func (s *site) state(now time.Time) string {
	switch v := s.visit; {
	case s.refusal() != "":
		return Refused
	case s.failure != nil && s.failure.IsUpdating:
		return Updating
	case s.failure != nil:
		return Failing
	case s.finishing() > 0 || (v != nil && v.report.Busy > 0):
		return Working
	case v == nil && s.callsForPool(now), v != nil && v.report.Phase == link.Working && v.order.Workers == 0:
		return Queued
	case s.mustRead || (v != nil && !v.hasStarted()):
		return Starting
	case v != nil:
		return Ready
	}
	return Idle
}

// asPool is as much of a pool's status as the probes, the heartbeat and systemd go by. No one site makes the host unready.
func (h *host) asPool(ctx context.Context) (pool.Status, error) {
	status, err := h.status(ctx)
	own := pool.Status{Busy: status.Held, Idle: status.Workers - status.Held, Reloads: status.Reloads, Exits: status.IsDraining}
	isWell := func(s SiteStatus) bool { return !s.IsBad() }
	switch {
	case status.IsDraining:
		own.Unready = pool.Draining
	case !status.HasFound:
		own.Unready = pool.Starting
	case !slices.ContainsFunc(status.Sites, isWell):
		own.Unready = "no site loads; see the log"
	}
	return own, err
}

// asService is ready once it has looked for sites, so that systemd does not end a host that waits for its first.
func (h *host) asService(ctx context.Context) (pool.Status, error) {
	status, err := h.asPool(ctx)
	if status.Unready != pool.Draining && status.Unready != pool.Starting {
		status.Unready = ""
	}
	return status, err
}
