package operator

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/source/report"
)

// Bulletin is what only a pool knows, and the commands, the other pools and the companion need. It is stored in the pool's
// reading under BulletinKey, and is no part of the reading as that is shown, since it may quote a site's errors.
type Bulletin struct {
	// Key is in the pool's claims.
	Key   uint64    `json:"key,string"`
	Began time.Time `json:"began"`
	// Lasts is false for a pool that ends by itself.
	Lasts     bool `json:"lasts"`
	IsNetwork bool `json:"network"`
	// Sites is the ids of those that it serves, in ranges.
	Sites      [][2]uint64 `json:"sites"`
	Sources    []string    `json:"sources"`
	Queues     []string    `json:"queues"`
	MaxWorkers int         `json:"max_workers"`
	// GrowthLacks is the resource for want of which it starts no further worker, if there is one.
	GrowthLacks string `json:"growth_lacks,omitempty"`
	// SilentAfterS is how long its row may go unwritten. That is longer while it rests under a host.
	SilentAfterS float64   `json:"silent_after_s"`
	UnreadySince time.Time `json:"unready_since,omitzero"`

	Late   time.Duration `json:"late"`
	Expect []Expectation `json:"expect,omitempty"`
	// Completed is the handlers that any pool expects, and of which this one knows a run.
	Completed []string `json:"completed,omitempty"`
	// Receivers has the id of each that it sends notices to.
	Receivers []string `json:"receivers,omitempty"`

	Waits   []report.Wait  `json:"waits,omitempty"`
	Failing []FailingSites `json:"failing,omitempty"`
	// Concerns is the first of what needed attention at its last review, and ConcernedSites the sites of all of that.
	Concerns       []PostedConcern `json:"concerns,omitempty"`
	ConcernedSites []uint64        `json:"concerned_sites,omitempty"`
}

// BulletinKey is the companion's too.
const BulletinKey = "bulletin"

// Expectation says that a job of a handler must complete so often. Since is when a pool was first told so.
type Expectation struct {
	Handler string        `json:"handler"`
	Every   time.Duration `json:"every"`
	Since   time.Time     `json:"since"`
}

// FailingSites is sites that cannot run their jobs, for the same reason.
type FailingSites struct {
	Error string    `json:"error"`
	Since time.Time `json:"since"`
	IDs   []uint64  `json:"ids"`
	// IsUpdating says that it is only maintenance mode.
	IsUpdating bool `json:"updating,omitempty"`
}

// PostedConcern is for Site Health. Its site is zero if it is of all of them.
type PostedConcern struct {
	SiteID  uint64 `json:"site,omitempty"`
	Text    string `json:"text"`
	Command string `json:"command"`
}

// longestBulletin leaves room for the rest of the reading in its column.
const longestBulletin = 56_000

// JSON leaves out what does not fit, and the least needed first.
func (b Bulletin) JSON() json.RawMessage {
	for {
		text, _ := json.Marshal(b)
		switch {
		case len(text) <= longestBulletin:
			return text
		case len(b.Waits) > 0:
			b.Waits = b.Waits[:len(b.Waits)/2]
		case len(b.Concerns)+len(b.ConcernedSites) > 0:
			b.Concerns, b.ConcernedSites = b.Concerns[:len(b.Concerns)/2], b.ConcernedSites[:len(b.ConcernedSites)/2]
		case len(b.Failing) > 0:
			b.Failing = b.Failing[:len(b.Failing)/2]
		default:
			b.Sites, b.Queues = b.Sites[:len(b.Sites)/2], b.Queues[:len(b.Queues)/2]
		}
	}
}

// takeBulletin moves it out of the reading.
func (m *Machine) takeBulletin() {
	var pairs map[string]json.RawMessage
	if json.Unmarshal(m.Reading, &pairs) != nil || pairs[BulletinKey] == nil {
		return
	}
	_ = json.Unmarshal(pairs[BulletinKey], &m.Bulletin)
	delete(pairs, BulletinKey)
	m.Reading, _ = json.Marshal(pairs)
}

// HasSite reports whether the pool serves the site of that id in its bulletin.
func (b Bulletin) HasSite(id uint64) bool {
	return slices.ContainsFunc(b.Sites, func(ids [2]uint64) bool { return ids[0] <= id && id <= ids[1] })
}

// HasQueue takes the name of a source that has no queues too.
func (b Bulletin) HasQueue(of jobs.Source, queue string) bool {
	isThatQueue := func(own string) bool { return jobs.Fold(own) == jobs.Fold(queue) }
	return slices.Contains(b.Sources, of.Name()) && (!Sources.Of(of).HasQueues || slices.ContainsFunc(b.Queues, isThatQueue))
}

// FailureOf is nil for a site that can run its jobs.
func (b Bulletin) FailureOf(id uint64) *FailingSites {
	if at := slices.IndexFunc(b.Failing, func(f FailingSites) bool { return slices.Contains(f.IDs, id) }); at >= 0 {
		return &b.Failing[at]
	}
	return nil
}

// OwnID is the id of a lone site, in a network if it is in one.
func (s Scope) OwnID() uint64 {
	if s.WordPressDB != nil {
		return s.WordPressDB.WordPress.Blog
	}
	_, id := s.DB.Tables.InNetwork()
	return id
}

// IDIn is what a pool's bulletin calls one of the scope's sites.
func (s Scope) IDIn(b Bulletin, siteID uint64) uint64 {
	switch {
	case s.IsNetwork():
		return siteID
	case !b.IsNetwork && len(b.Sites) > 0: // it reports to this site's own table
		return b.Sites[0][0]
	}
	return s.OwnID()
}
