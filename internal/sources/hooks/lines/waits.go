package lines

import (
	"fmt"
	"slices"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/database/sqltext"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/source/report"
	"github.com/queuety-pool/queuety-pool/internal/sources/hooks/hookjob"
	"github.com/queuety-pool/queuety-pool/internal/sources/names"
)

// Waits judges each due job in hand, as if a worker were free for it.
func (b *Lines) Waits(now time.Time) (waits []report.Wait) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, l := range b.lines {
		switch way := b.plan.WayOf(l.source); {
		case way == ByKey:
			waits = append(waits, b.waitsIn(now, l)...)
		case way == BySweep && l.IsMain():
			waits = append(waits, report.Wait{Source: l.source, Reason: hookjob.OwnRunner,
				Text: "The pool cannot take such jobs one by one on this site, so it has the site's own runner look for them every few seconds."})
		}
	}
	return waits
}

func (b *Lines) waitsIn(now time.Time, l *line) (waits []report.Wait) {
	ofLine := func(why jobs.Reason, soleName, text string) report.Wait {
		return report.Wait{Source: l.source, Reason: why, Text: text}.WithTerms(hookjob.InLine{Name: l.Name, Parallel: b.config.Parallel, SoleName: soleName})
	}
	if why := b.whyLineWaits(now, l); lineWaits[why] != "" {
		return []report.Wait{ofLine(why, "", lineWaits[why])}
	}
	w := b.walk(now, l)
	for _, e := range l.entries {
		if e.isYetToCome(now) {
			break
		}
		switch why := w.whyJobWaits(e); {
		case why == hookjob.LineFull && l.runsHooksSingly():
			waits = append(waits, ofLine(why, hookjob.SoleName(e.hook), "Another event of its hook is running, and those run one at a time."))
		case why == hookjob.Request:
			waits = append(waits, report.Wait{Source: l.source, JobID: e.id, Reason: why, Text: b.explainHold(now, e)})
		case jobWaits[why] != "":
			waits = append(waits, report.Wait{Source: l.source, JobID: e.id, Reason: why, Text: jobWaits[why]})
		}
	}
	if w.isFull() {
		waits = append(waits, ofLine(hookjob.LineFull, "", explainFull(l)))
	}
	return waits
}

// These leave out what passes in a moment, and what the database shows anyone.
var (
	lineWaits = map[jobs.Reason]string{
		jobs.SiteFails:    "The pool cannot read the table that it is in; its log says why.",
		hookjob.OwnRunner: "The site's own wp-cron.php is running events, and the pool waits for that.",
		hookjob.Setback:   "The workers have not been able to start a job of its kind, and keep trying; the pool's log says why.",
	}
	jobWaits = map[jobs.Reason]string{
		hookjob.Order:   "A job that must run before it is waiting for the request that stored it.",
		hookjob.Setback: "It could not be started, and is left alone for a while; the pool's log says why.",
	}
)

func (b *Lines) explainHold(now time.Time, e entry) string {
	if b.arrivals.stateOf(now, e).IsFree() {
		return "It is new, and waits a few seconds to share a boot of the site with other new jobs."
	}
	text := "A request or job that may have stored it is still open"
	if connections := b.arrivals.holdOf(e).Awaited(e.id); len(connections) > 0 {
		text += " (database connection " + sqltext.IDList(connections) + ")"
	}
	return text + ". It starts when that has ended, or after a minute."
}

func explainFull(l *line) string {
	text := fmt.Sprintf("The site's limit on %s at once is %d, and has been reached.", map[jobs.Source]string{names.Actions: "actions", names.Cron: "events"}[l.source], l.Places)
	if !l.IsMain() {
		text = fmt.Sprintf("The limit of --parallel=%s=%d has been reached.", l.Name, l.Places)
	}
	if slices.Contains(l.others, place{}) {
		text += " One of the site's own runners is at work."
	}
	return text
}
