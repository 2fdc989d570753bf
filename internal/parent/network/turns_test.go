package network

import (
	"testing"
	"time"
)

func TestWhenAChildStaysWithItsSite(t *testing.T) {
	now := time.Now()
	newcomer, backlogged := turn{}, turn{spellJobs: newcomersJobs, spellBegan: now}
	for name, c := range map[string]struct {
		own, other                 turn
		ownChildren, otherChildren int
		stayedFor                  time.Duration
		stays                      bool
	}{
		"two backlogs, within the stint":    {own: backlogged, other: backlogged, stays: true},
		"two backlogs, after the stint":     {own: backlogged, other: backlogged, stayedFor: stint},
		"the other has fewer children":      {own: backlogged, other: backlogged, ownChildren: 2, otherChildren: 1},
		"a backlog and a newcomer":          {own: backlogged, other: newcomer},
		"two newcomers":                     {own: turn{spellJobs: 1, spellBegan: now}, other: newcomer, stays: true},
		"a few slow jobs, and a newcomer":   {own: turn{spellJobs: 2, spellBegan: now.Add(-stint)}, other: newcomer},
		"a newcomer, and another's backlog": {own: turn{spellJobs: 1, spellBegan: now}, other: backlogged, stays: true},
	} {
		own, other := &site{turn: c.own}, &site{turn: c.other}
		loads := map[*site]load{own: {children: c.ownChildren}, other: {children: c.otherChildren}}
		if stays := staysOnSite(now, &flight{site: own, stintBegan: now.Add(-c.stayedFor)}, other, loads); stays != c.stays {
			t.Errorf("%s: it stays: %t", name, stays)
		}
	}
}

func TestNewcomersComeFirstAndStarveNoBacklog(t *testing.T) {
	now := time.Now()
	newcomer := turn{waitingSince: now}
	backlogged := func(waited time.Duration) *turn {
		return &turn{spellJobs: newcomersJobs, waitingSince: now.Add(-waited)}
	}
	if !newcomer.rank(now).Before(backlogged(headStart - time.Second).rank(now)) {
		t.Error("a newcomer waits behind a backlog")
	}
	if !backlogged(headStart + time.Second).rank(now).Before(newcomer.rank(now)) {
		t.Error("newcomers keep a backlog waiting for good")
	}
}
