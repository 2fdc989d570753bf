package hosting

import (
	"hash/crc32"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/hosting/helper"
	"github.com/queuety-pool/queuety-pool/internal/hosting/link"
	"github.com/queuety-pool/queuety-pool/internal/linux/account"
	"github.com/queuety-pool/queuety-pool/internal/operator/attention"
)

// This file asks the watcher about the sites. One process watches them all, as a user who has no rights. A site that it cannot
// read, or that may have brought it down, is read by a process of its own owner's for each question.

const (
	// lookEvery leaves time for a pool's start, within the 15 s in which a new job starts.
	lookEvery = 12 * time.Second
	// The time between two reviews: while the site has a pool or waits for one, while something needs or may come to need attention, and else.
	reviewAtWork, reviewInTrouble, reviewAtRest = 15 * time.Second, time.Minute, 5 * time.Minute
	// A review is followed by a rest of restPerReview times its length.
	restPerReview = 20
	answerTimeout = 45 * time.Second
	// doubtfulAfter is how many looks in a row must fail for a site to be tried, and ownerWatchesFor how long it keeps its own watcher.
	doubtfulAfter   = 2
	ownerWatchesFor = time.Hour
)

type watching struct {
	// watcher is nil until it is needed, and after it has died.
	watcher *helper.Helper
}

// sight is the watcher's part of a site.
type sight struct {
	asked map[link.Matter]*question
	// No review begins before restsUntil, and the last one has ended at reviewedAt.
	lookAt, reviewAt, restsUntil, reviewedAt time.Time
	concerns                                 []attention.Concern
	plugins                                  string
	// failedLooks counts them in a row. loadsAnyway says that a pool has started since one.
	failedLooks       int
	loadsAnyway       bool
	ownerWatchesUntil time.Time
}

// question is one that has no answer yet.
type question struct {
	of      *helper.Helper
	askedAt time.Time
}

func (s *sight) reviewSoon(now time.Time) { s.reviewAt = now }

// noteLoaded is for a site whose pool has reached its database.
func (s *sight) noteLoaded() { s.loadsAnyway, s.failedLooks = s.failedLooks > 0, 0 }

func (s *site) canBeWatched() bool {
	return s.isServed() && s.known != nil && s.known.Description != nil
}

func (h *host) askWatcher(now time.Time) {
	for _, s := range h.sites {
		for _, q := range s.asked {
			if now.Sub(q.askedAt) > answerTimeout {
				q.of.Kill()
			}
		}
		if !s.canBeWatched() {
			continue
		}
		if !s.hasPool() && !now.Before(s.lookAt) {
			h.ask(now, s, link.Look)
		}
		if !s.isInDoubt() && !now.Before(s.reviewAt) && !now.Before(s.restsUntil) {
			h.ask(now, s, link.Review)
		}
	}
}

func (h *host) askOfAll(now time.Time, matter link.Matter) {
	for _, s := range h.sites {
		if s.canBeWatched() && s.failedLooks == 0 {
			h.ask(now, s, matter)
		}
	}
}

// markStopped is for a site that has gone. A copy's row is also that of the live site.
func (h *host) markStopped(now time.Time, s *site) {
	if s.known != nil && s.known.Description != nil && s.twin == "" {
		h.ask(now, s, link.Stop)
	}
}

func (h *host) ask(now time.Time, s *site, matter link.Matter) {
	if s.asked[matter] != nil {
		return
	}
	watcher, err := h.watcherFor(now, s)
	if err != nil {
		s.takeAnswer(now, &question{askedAt: now}, &link.Answer{Matter: matter, Error: err.Error()})
		return
	}
	s.asked[matter] = &question{watcher, now}
	watcher.Send(link.Down{Question: &link.Question{Path: s.Path, Matter: matter, Description: s.known.Description, QuietAt: s.quietAt, HasPool: s.hasPool()}})
}

func (h *host) watcherFor(now time.Time, s *site) (watcher *helper.Helper, err error) {
	isOwners := now.Before(s.ownerWatchesUntil)
	if !isOwners && h.watcher != nil {
		return h.watcher, nil
	}
	config := helper.Config{
		Start: link.Start{Task: link.Watch, User: account.Stranger()}, Log: h.Log,
		Hear:  func(message link.Up) { h.post(func(now time.Time) { h.hearWatcher(now, watcher, message.Answer) }) },
		Ended: func(ending helper.Ending) { h.post(func(now time.Time) { h.endWatcher(now, watcher, ending) }) },
	}
	if isOwners {
		config.Start, config.Log = s.Start(link.Watch, false), s.log
	}
	watcher, err = helper.Start(config)
	if !isOwners {
		h.watcher = watcher
	}
	return watcher, err
}

// hearWatcher takes only the answer to a question that this watcher has been asked.
func (h *host) hearWatcher(now time.Time, watcher *helper.Helper, answer *link.Answer) {
	if watcher != h.watcher {
		watcher.Kill() // it was for one question
	}
	if answer == nil || h.sites[answer.Path] == nil {
		return
	}
	s := h.sites[answer.Path]
	q := s.asked[answer.Matter]
	if q == nil || q.of != watcher {
		return
	}
	delete(s.asked, answer.Matter)
	if isOnlyWatchers := answer.IsRefusal || s.loadsAnyway; answer.Error != "" && isOnlyWatchers && watcher == h.watcher {
		s.log.Debug("a site is read as its owner", "why", answer.Error)
		s.ownerWatchesUntil = now.Add(ownerWatchesFor)
		return
	}
	s.takeAnswer(now, q, answer)
}

func (h *host) endWatcher(now time.Time, watcher *helper.Helper, ending helper.Ending) {
	wasShared := watcher == h.watcher
	if wasShared {
		h.Log.Warn("the watcher has ended, and is started again", "how", ending.How)
		h.watcher = nil
	}
	for _, s := range h.sites {
		for matter, q := range s.asked {
			if q.of != watcher {
				continue
			}
			delete(s.asked, matter)
			if wasShared {
				s.ownerWatchesUntil = now.Add(ownerWatchesFor)
			} else {
				s.takeAnswer(now, q, &link.Answer{Matter: matter, Error: "its watcher has ended: " + ending.How})
			}
		}
	}
}

func (s *site) takeAnswer(now time.Time, q *question, answer *link.Answer) {
	switch {
	case answer.Matter == link.Review:
		s.takeReview(now, q, answer)
	case answer.Matter == link.Look && !s.hasPool() && !q.askedAt.Before(s.leftAt):
		s.takeLook(now, answer)
	}
}

func (s *site) takeLook(now time.Time, answer *link.Answer) {
	// Each site keeps its own second of the round, and those of one second are read together.
	turn := time.Duration(crc32.ChecksumIEEE([]byte(s.Path))) * time.Second % lookEvery
	s.lookAt = now.Add(-turn).Truncate(lookEvery).Add(turn + lookEvery)
	if answer.Error != "" {
		s.log.Debug("a site cannot be read", "error", answer.Error)
		s.failedLooks++
		if s.loadsAnyway { // each try then runs its jobs
			s.retryAt = s.leftAt.Add(sweepEvery)
		}
		return
	}
	if s.failedLooks > 0 {
		s.retryAt = time.Time{} // the outage may be why it has failed
	}
	hasOtherPlugins := s.plugins != "" && s.plugins != answer.Plugins
	s.due, s.plugins, s.failedLooks, s.loadsAnyway = answer.Due, answer.Plugins, 0, false
	s.needsPool, s.mustVisit = s.needsPool || answer.NeedsPool, s.mustVisit || hasOtherPlugins
}

func (s *site) takeReview(now time.Time, q *question, answer *link.Answer) {
	if answer.Error == "" {
		s.concerns, s.reviewedAt = answer.Concerns, now
	}
	every := reviewAtRest
	switch {
	case s.hasPool() || !s.share.WaitingSince.IsZero():
		every = reviewAtWork
	case len(s.concerns) > 0 || len(s.Settings.Expect) > 0 || s.callsInVain > 0 || answer.Error != "":
		every = reviewInTrouble
	}
	if wasAskedForSince := s.reviewAt.After(q.askedAt); !wasAskedForSince {
		s.reviewAt = now.Add(every)
	}
	s.restsUntil = now.Add(min(restPerReview*now.Sub(q.askedAt), reviewAtRest))
}
