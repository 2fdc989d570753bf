package console

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/operator"
	"github.com/queuety-pool/queuety-pool/internal/operator/pages"
	"github.com/queuety-pool/queuety-pool/internal/pauses"
	"github.com/queuety-pool/queuety-pool/internal/source/report"
)

// This file pauses and resumes, and lists what is paused.

// pause also resumes, on each site of the visit.
func (c *Console) pause(v *visit) error {
	action := v.Query.Get("action")
	if action != "pause" && action != "resume" {
		return complain(http.StatusBadRequest, "Give pause or resume.")
	}
	subject, set, err := v.askedToPause()
	if err != nil {
		return err
	}
	begun := entry{Action: action, Subject: subject, From: v.r.RemoteAddr, Back: ownLink(v.Query.Get("back"))}
	switch {
	case v.Site != nil:
		begun.Subject += " of " + v.Site.Site
	case v.IsNetwork():
		begun.Subject += " of all sites"
	}
	_, isDone := c.journal.run(begun, func(ctx context.Context, _ notes) error { return set(ctx, action == "pause") })
	switch {
	case !isDone:
		redirect(v.w, v.To("activity"))
	case v.Query.Get("queue") != "":
		redirect(v.w, begun.Back+"#queues") // where the keyboard goes on
	default:
		redirect(v.w, begun.Back)
	}
	return nil
}

// askedToPause is a schedule, or else the pauses of a queue or a handler.
func (v *visit) askedToPause() (subject string, set func(ctx context.Context, paused bool) error, err error) {
	scope := v.console.scope(v.Site)
	if name, _ := unquoted(v.Query.Get("schedule")); name != "" {
		source, err := parseSource(v.Query.Get("source"))
		if err != nil {
			return "", nil, err
		}
		keeper, err := operator.As[operator.ScheduleKeeper](scope.Only(source), "be scheduled")
		if err != nil {
			return "", nil, complain(http.StatusBadRequest, "That cannot be paused: %v.", err)
		}
		return "the schedule " + name, func(ctx context.Context, paused bool) error { return keeper.SetSchedulePaused(ctx, name, paused) }, nil
	}
	asked, err := v.askedPauses()
	var subjects []string
	for _, pause := range asked {
		subjects = append(subjects, pause.String())
	}
	return strings.Join(subjects, " and "), func(ctx context.Context, paused bool) (err error) {
		for _, pause := range asked {
			err = errors.Join(err, scope.SetPaused(ctx, pause, paused))
		}
		return err
	}, err
}

// askedPauses has one for each source that can have it, unless a source is named.
func (v *visit) askedPauses() (asked []operator.Pause, err error) {
	queue, handler := v.Query.Get("queue"), v.Query.Get("handler")
	if (queue == "") == (handler == "") {
		return nil, complain(http.StatusBadRequest, "Give a queue, a handler or a schedule.")
	}
	sources := operator.Sources.Sources()
	if name := v.Query.Get("source"); name != "" {
		source, err := parseSource(name)
		if err != nil {
			return nil, err
		}
		sources = jobs.Sources{source}
	}
	var pause operator.Pause
	pause.Queue, _ = unquoted(queue)
	if handler != "" {
		handler, _ = unquoted(handler)
		pause.Name = jobs.RuleName(handler)
		if err := pauses.CheckName(pause.Name); err != nil {
			return nil, complain(http.StatusBadRequest, "That cannot be paused: %v.", err)
		}
	}
	for _, pause.Source = range sources {
		if pause.Fits() && len(v.console.scope(v.Site).Only(pause.Source).Sites) > 0 {
			asked = append(asked, pause)
		}
	}
	if len(asked) == 0 {
		return nil, complain(http.StatusBadRequest, "There is nothing of that kind to pause here.")
	}
	return asked, nil
}

// pauseButton is what the template of that name takes.
type pauseButton struct {
	Label, Action, Back string
	// Title says what it is for, where the label is too short to.
	Title string
	// Fields is the pairs that name the pause.
	Fields [][2]string
}

func (v *visit) pauseButton(label string, pause operator.Pause, siteID uint64, action string) pauseButton {
	fields := [][2]string{{"source", pause.Source.Name()}, {"handler", exactly(pause.Name)}}
	if pause.Name == "" {
		fields[1] = [2]string{"queue", exactly(pause.Queue)}
	}
	title := strings.ToUpper(action[:1]) + action[1:] + " " + pause.String()
	switch {
	case siteID != 0:
		fields = append(fields, [2]string{"site", fmt.Sprint(siteID)})
	case v.IsNetwork():
		label, title = label+" everywhere", title+" everywhere"
	}
	return pauseButton{Label: label, Title: title, Action: action, Back: v.Here(), Fields: fields}
}

func (v *visit) siteID() uint64 {
	if v.Site == nil {
		return 0
	}
	return v.Site.SiteID
}

// pausedRow is a pause, and the sites of a network that have it.
type pausedRow struct {
	operator.Pause
	Sites []report.Place
}

// Paused lists each pause once.
func (view *queueView) Paused() (rows []pausedRow) {
	for _, q := range view.Counts.Value {
		for _, pause := range operator.PausesIn(q) {
			at := slices.IndexFunc(rows, func(row pausedRow) bool { return row.Pause == pause })
			if at < 0 {
				at, rows = len(rows), append(rows, pausedRow{Pause: pause})
			}
			if q.SiteID != 0 && !slices.Contains(rows[at].Sites, q.Place) {
				rows[at].Sites = append(rows[at].Sites, q.Place)
			}
		}
	}
	return rows
}

// Where names the first of its sites. It is empty outside a network.
func (row pausedRow) Where() string { return onSites(row.Sites) }

func onSites(sites []report.Place) string {
	const mostNamed = 3
	if len(sites) == 0 {
		return ""
	}
	var names []string
	for _, site := range sites[:min(len(sites), mostNamed)] {
		names = append(names, site.Site)
	}
	if more := len(sites) - mostNamed; more > 0 {
		names = append(names, fmt.Sprintf("and %d more", more))
	}
	return "on " + strings.Join(names, ", ")
}

// Resume is the button of such a row.
func (v *visit) Resume(row pausedRow) pauseButton {
	if len(row.Sites) == 1 {
		return v.pauseButton("Resume", row.Pause, row.Sites[0].SiteID, "resume")
	}
	return v.pauseButton("Resume", row.Pause, v.siteID(), "resume")
}

// Toggle is the button of a queue's row, where a source without queues stands for one.
func (v *visit) Toggle(q queueRow) pauseButton {
	pause := operator.Pause{Source: pages.Describe(q.Source).Source, Queue: q.Queue}
	if isSourcePaused := q.Paused && !q.IsQueuePaused; isSourcePaused || !pause.Fits() {
		pause = operator.Pause{Source: pause.Source, Name: pauses.All}
	}
	if q.Paused {
		return v.pauseButton("Resume", pause, v.siteID(), "resume")
	}
	return v.pauseButton("Pause", pause, v.siteID(), "pause")
}

// ToggleHandler resumes the pause that a handler is under, or else pauses just that one.
func (v *visit) ToggleHandler(paused []operator.PlacedPause, siteID uint64, source jobs.Source, handler, group string) pauseButton {
	var list pauses.List
	for _, pause := range paused {
		if pause.Source == source && (pause.SiteID == siteID || siteID == 0) {
			list = append(list, jobs.Rule[time.Time]{Name: pause.Name})
		}
	}
	own := jobs.RuleName(handler)
	switch rule, isPaused := list.For(handler, group); {
	case !isPaused:
		return v.pauseButton("Pause", operator.Pause{Source: source, Name: own}, siteID, "pause")
	case rule.Name == own:
		return v.pauseButton("Resume", operator.Pause{Source: source, Name: own}, siteID, "resume")
	default:
		return v.pauseButton("Resume "+rule.Name, operator.Pause{Source: source, Name: rule.Name}, siteID, "resume")
	}
}
