package notices

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/notify"
	"github.com/queuety-pool/queuety-pool/internal/operator/attention"
	"github.com/queuety-pool/queuety-pool/internal/pace"
)

const (
	// countEvery is the least time between two counts of a failure that goes on.
	countEvery = time.Hour
	// A matter that comes back within relapseTime of its end must then stay away for afterRelapse, so that one which comes and goes is not told each time.
	relapseTime, afterRelapse = time.Hour, 10 * time.Minute
	// forgetAfter is for a matter that no pool can look at any more, as of a site that has been deleted.
	forgetAfter = 25 * time.Hour
	mostUnsent  = 500
)

// book is what one receiver has been told, and is yet to be.
type book struct {
	Matters map[string]*matter `json:"matters,omitempty"`
	Unsent  []Notice           `json:"unsent,omitempty"`
	// Nobody else may send before HeldUntil: one pool is at it, or has failed to, that many times in a row.
	HeldUntil time.Time `json:"held_until,omitzero"`
	Failures  int       `json:"failures,omitempty"`
	// SiteIsTold is only in a machine's own book. It says that the shared one has told of a site that does not load.
	SiteIsTold bool `json:"site_is_told,omitempty"`
}

// matter is one that has been seen, on any number of sites.
type matter struct {
	Sites map[uint64]*sighting `json:"sites,omitempty"`
	// ToldAt is zero until it has been told, and OverAt until its end has.
	FirstSeenAt time.Time `json:"first_seen_at"`
	ToldAt      time.Time `json:"told_at,omitzero"`
	OverAt      time.Time `json:"over_at,omitzero"`
	IsRelapse   bool      `json:"is_relapse,omitempty"`
}

type sighting struct {
	attention.Concern
	// SeenAt is moved only now and then, since each move is a write. GoneAt is zero unless the last look at it did not find it.
	SeenAt time.Time `json:"seen_at"`
	GoneAt time.Time `json:"gone_at,omitzero"`
}

// look is what a pool has found.
type look struct {
	concerns []attention.Concern
	// covers reports whether the concerns would have that one if it lasted.
	covers func(attention.Concern) bool
	// settle is how long something must stay as it is before it is believed: a little less than the time between two looks.
	settle time.Duration
}

// update adds the notices that a look calls for.
func (b *book) update(now time.Time, l look) {
	found := map[*sighting]bool{}
	for _, c := range l.concerns {
		found[b.note(now, c)] = true
	}
	var news []Notice
	for _, key := range slices.Sorted(maps.Keys(b.Matters)) {
		m := b.Matters[key]
		for _, seen := range m.Sites {
			isGone := l.covers(seen.Concern) || now.Sub(seen.SeenAt) > forgetAfter
			if !found[seen] && isGone && seen.GoneAt.IsZero() {
				seen.GoneAt = now
			}
		}
		if notice := m.advance(now, l.settle); notice != nil {
			news = append(news, *notice)
		}
		if len(m.Sites) == 0 && now.Sub(m.OverAt) > relapseTime {
			delete(b.Matters, key)
		}
	}
	slices.SortStableFunc(news, compareNotices)
	b.Unsent = append(b.Unsent, news...)
	b.Unsent = b.Unsent[max(len(b.Unsent)-mostUnsent, 0):]
}

func (b *book) note(now time.Time, c attention.Concern) *sighting {
	if b.Matters == nil {
		b.Matters = map[string]*matter{}
	}
	m := b.Matters[c.Matter]
	if m == nil || len(m.Sites) == 0 {
		fresh := &matter{Sites: map[uint64]*sighting{}, FirstSeenAt: now}
		if m != nil {
			fresh.IsRelapse, fresh.OverAt = true, m.OverAt
		}
		m, b.Matters[c.Matter] = fresh, fresh
	}
	seen := m.Sites[c.SiteID]
	if seen == nil || m.ToldAt.IsZero() || c.Last.After(seen.Last) || now.Sub(seen.SeenAt) > time.Hour {
		if seen != nil {
			c.Since = seen.Since
		}
		seen = &sighting{Concern: c, SeenAt: now}
		m.Sites[c.SiteID] = seen
	}
	seen.GoneAt = time.Time{}
	return seen
}

// advance returns the notice that is due, if one is.
func (m *matter) advance(now time.Time, settle time.Duration) *Notice {
	staysAway := settle
	if m.IsRelapse {
		staysAway = afterRelapse
	}
	if m.ToldAt.IsZero() {
		staysAway = 0
	}
	before := m.sightings()
	maps.DeleteFunc(m.Sites, func(_ uint64, seen *sighting) bool { return !seen.GoneAt.IsZero() && now.Sub(seen.GoneAt) >= staysAway })
	present := slices.DeleteFunc(m.sightings(), func(seen *sighting) bool { return !seen.GoneAt.IsZero() })
	hasFailedAgain := func(seen *sighting) bool { return seen.Last.After(m.ToldAt) }

	switch {
	case len(m.Sites) == 0 && len(before) > 0 && !m.ToldAt.IsZero():
		m.OverAt = now
		return overNotice(now, before[0])
	case len(present) == 0:
		return nil
	case m.ToldAt.IsZero() && (!present[0].MayBeFleeting() || now.Sub(m.FirstSeenAt) >= settle):
		m.ToldAt = now
		return noticeOf(New, present)
	case !m.ToldAt.IsZero() && now.Sub(m.ToldAt) >= countEvery && slices.ContainsFunc(present, hasFailedAgain):
		m.ToldAt = now
		return noticeOf(Ongoing, present)
	}
	return nil
}

// sightings has the oldest first.
func (m *matter) sightings() []*sighting {
	return slices.SortedFunc(maps.Values(m.Sites), func(a, b *sighting) int { return cmp.Or(a.Since.Compare(b.Since), cmp.Compare(a.SiteID, b.SiteID)) })
}

// hasOpen reports whether a matter that passes the test has been told, and is not over.
func (b *book) hasOpen(passes func(attention.Concern) bool) bool {
	for _, m := range b.Matters {
		if !m.ToldAt.IsZero() && len(m.Sites) > 0 && passes(m.sightings()[0].Concern) {
			return true
		}
	}
	return false
}

const (
	// sendingTime is how long the others leave a batch to the pool that has taken it.
	sendingTime              = 3 * notify.Timeout
	firstPause, longestPause = time.Second, time.Minute
)

// take returns what is to be sent now, which the caller must settle.
func (b *book) take(now time.Time) []Notice {
	isHeld := now.Before(b.HeldUntil) && b.HeldUntil.Sub(now) <= longestPause // or else the clock has stepped back
	if len(b.Unsent) == 0 || isHeld {
		return nil
	}
	b.HeldUntil = now.Add(sendingTime)
	return slices.Clone(b.Unsent)
}

// settle takes the notices that have been delivered, or none for a failure.
func (b *book) settle(now time.Time, delivered []Notice) {
	if len(delivered) == 0 {
		b.HeldUntil = now.Add(pace.Doubled(firstPause, b.Failures, longestPause))
		b.Failures++
		return
	}
	b.Unsent = slices.DeleteFunc(b.Unsent, func(unsent Notice) bool {
		return slices.ContainsFunc(delivered, func(sent Notice) bool { return sent.ID == unsent.ID })
	})
	b.HeldUntil, b.Failures = time.Time{}, 0
}
