package hosting

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/hosting/helper"
	"github.com/queuety-pool/queuety-pool/internal/hosting/link"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/pace"
)

// This file starts a site's pool, or the helper that reads its wp-config.php, and takes in what that says.

const (
	// ReadTimeout is for a wp-config.php that hangs.
	ReadTimeout = 20 * time.Second
	// longestSilence is for a pool that the site's own code has stopped.
	longestSilence = 6 * link.ReportEvery
	// longestStart is for one that waits for a file which never answers. A boot that hangs is ended sooner, by the pool.
	longestStart = 5 * time.Minute
	// A pool stays for briefLinger after a job. That of a site which has had one within busyWithin before stays for that long,
	// since starting it for each would cost more.
	briefLinger, busyWithin = 2 * time.Second, 75 * time.Second
	// longestDescription keeps a question within what a watcher reads.
	longestDescription = 256 << 10
)

// ErrNotRead is for a site that has not answered within ReadTimeout.
var ErrNotRead = fmt.Errorf("its wp-config.php, or a file beside it, has not been read within %s", ReadTimeout)

// visit is a site's time of having a helper.
type visit struct {
	*helper.Helper
	task           link.Task
	began, heardAt time.Time
	// mostWorkers is the site's as it began, and bounds what is believed of its reports.
	mostWorkers int
	// wasInDoubt says that it has begun without a worker, and isSlow that it has had to give its own up as it started.
	wasInDoubt, isSlow bool
	// wasCalledFor says that the watcher has asked for it, and not for a due job.
	wasCalledFor, isDismissed bool

	// order is the last that was sent. mayRun is how many jobs it may be running, as far as it has answered those.
	order  link.Order
	report link.Report
	mayRun int
	// failure is what it has ended with, and killedFor why the host has ended it.
	failure   *link.Failure
	killedFor string
}

func (v *visit) hasStarted() bool { return v.report.Phase != link.Starting }
func (v *visit) isTry() bool      { return v.task == link.Read || (v.wasInDoubt && !v.hasStarted()) }
func (v *visit) isLeaving() bool  { return v.isDismissed || v.report.Phase == link.Leaving }

func (h *host) beginVisit(now time.Time, s *site, task link.Task) {
	v := &visit{task: task, began: now, heardAt: now, mostWorkers: s.mostWorkers(), wasInDoubt: s.isInDoubt(), report: link.Report{Phase: link.Starting}}
	start := s.Start(task, s.known != nil && s.known.IsNetwork || s.reading != nil && s.reading.IsNetwork)
	var err error
	if task == link.Serve {
		start.Temp, err = makeTemp(h.State, s.Install)
		v.wasCalledFor, v.order.Linger = s.needsPool, briefLinger
		if s.hasJobWithin(now, 0) {
			v.order.Due = s.due
		}
		if now.Sub(s.workedAt) < busyWithin {
			v.order.Linger = busyWithin
		}
		s.mustVisit, s.needsPool, s.due = false, false, time.Time{}
	}
	if h.Log.Enabled(context.Background(), slog.LevelDebug) {
		start.Flags["log-level"] = "debug"
	}
	if err == nil {
		v.Helper, err = helper.Start(helper.Config{
			Start: start, Log: s.log,
			Hear:  func(message link.Up) { h.post(func(now time.Time) { h.hear(now, s, v, message) }) },
			Ended: func(ending helper.Ending) { h.post(func(now time.Time) { h.endVisit(now, s, v, ending) }) },
		})
	}
	if err != nil {
		s.fail(now, link.Failure{Why: err.Error()})
		return
	}
	s.visit = v
	if task == link.Serve {
		v.Send(link.Down{Order: new(v.order)})
	}
	h.guard.wake()
}

func (h *host) hear(now time.Time, s *site, v *visit, message link.Up) {
	v.heardAt = now
	switch {
	case message.Failure != nil:
		v.failure = message.Failure
	case message.Reading != nil && v.task == link.Read && !v.isDismissed:
		h.takeReading(now, s, message.Reading)
	case message.Report != nil && v.task == link.Serve:
		s.takeReport(now, v, *message.Report)
	}
}

func (s *site) takeReport(now time.Time, v *visit, report link.Report) {
	if hasJustStarted := !v.hasStarted() && report.Site != nil && report.Phase != link.Leaving; hasJustStarted {
		s.startTook = now.Sub(v.began)
		s.clear()
		s.noteLoaded()
	}
	if found := report.Site; found != nil && !s.mustRead && v == s.visit {
		s.url = jobs.CleanText(found.URL, link.LongestText)
		if len(found.Description) > longestDescription || string(found.Description) == "null" {
			found.Description, found.IsSwept = nil, true
		}
		s.known = found
	}
	if report.Failed > v.report.Failed {
		s.reviewSoon(now)
	}
	report.Busy, report.Wants = min(max(report.Busy, 0), v.mostWorkers), min(max(report.Wants, 0), v.mostWorkers)
	if v.report = report; report.Serial == v.order.Serial {
		v.mayRun = report.Busy
	}
}

func (h *host) endIfSilent(now time.Time, v *visit) {
	switch {
	case v.killedFor != "":
	case v.task == link.Read && (now.Sub(v.began) > ReadTimeout || h.isDraining()):
		v.killedFor = ErrNotRead.Error()
		go v.KillAll()
	case !v.hasStarted() && now.Sub(v.began) > longestStart:
		v.killedFor = fmt.Sprintf("its pool has not started within %s", longestStart)
		go v.KillAll()
	case now.Sub(v.heardAt) > longestSilence:
		v.killedFor = fmt.Sprintf("its pool has been killed, having not answered for %s", longestSilence)
		v.Kill()
	}
}

func (h *host) endVisit(now time.Time, s *site, v *visit, ending helper.Ending) {
	if s.former = slices.DeleteFunc(s.former, func(other *visit) bool { return other == v }); v == s.visit {
		s.visit, s.bytes = nil, 0
	}
	if !v.hasStarted() && (v.failure != nil || !ending.IsClean) {
		s.hasHung = now.Sub(v.began) > hangingAfter
	}
	if v.task == link.Serve {
		s.endPool(now, v, ending)
	}
	switch {
	case h.isDraining() || !s.isServed():
	case v.killedFor != "":
		s.setAside(now, v.killedFor)
		s.dismiss() // the pool that has replaced it
	case s.visit != nil:
	case v.failure != nil:
		s.fail(now, *v.failure)
	case !ending.IsClean:
		s.fail(now, link.Failure{Why: "its pool has ended: " + ending.How})
	case v.task == link.Serve && v.hasStarted():
		s.failures = 0
	}
	h.guard.wake() // it may have left processes
}

func (s *site) endPool(now time.Time, v *visit, ending helper.Ending) {
	if !ending.IsClean {
		s.orphans, s.orphanedAt = min(s.orphans+max(v.mayRun, v.order.Workers), s.mostWorkers()), now
	}
	s.completed, s.failed = s.completed+v.report.Completed, s.failed+v.report.Failed
	s.leftAt, s.lookAt, s.mayCallAt = now, now, now
	s.reviewSoon(now)
	switch hasWorked := v.report.Completed+v.report.Failed > 0; {
	case hasWorked:
		s.workedAt, s.callsInVain = now, 0
	case v.wasCalledFor:
		s.mayCallAt = now.Add(pace.Doubled(firstCallPause, s.callsInVain, longestCallPause))
		s.callsInVain++
	}
	if quietAt := v.report.QuietAt; quietAt.IsZero() || quietAt.After(now) {
		s.mustVisit = true // it has had to leave before its jobs were done
		return
	}
	s.quietAt = v.report.QuietAt.Truncate(time.Second) // jobs are dated in whole seconds
	s.share.WaitingSince = time.Time{}
	s.share.EndSpell()
}

func (s *site) mostWorkers() int { return s.Settings.MaxWorkers }
