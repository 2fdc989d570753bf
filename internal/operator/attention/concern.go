// Package attention is the one definition of what needs attention. The console shows it, and a pool
// counts it in its metrics, posts it for Site Health, and sends it as notices.
package attention

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kballard/go-shellquote"

	"github.com/queuety-pool/queuety-pool/internal/operator"
	"github.com/queuety-pool/queuety-pool/internal/source/report"
)

// Kind is a label of the metric, and a key of a notice.
type Kind string

// The kinds. Only a pool can find the first, and none can find the second.
const (
	Database Kind = "database"
	NoPool   Kind = "no_pool"
	Site     Kind = "site"
	Silent   Kind = "silent_pool"
	Unready  Kind = "unready_pool"
	Late     Kind = "late"
	Missed   Kind = "missed"
	Expected Kind = "expect"
	Stopped  Kind = "stopped_series"
	Failed   Kind = "failed"
)

// Kinds has the gravest first.
var Kinds = []Kind{Database, NoPool, Site, Silent, Unready, Late, Missed, Expected, Stopped, Failed}

// How long a trouble must last to count, and how long it counts at most.
const (
	// AwayAfter is for a database, and for a pool that is not ready.
	AwayAfter = time.Minute
	// BrokenAfter lets a deploy copy its files.
	BrokenAfter = 10 * time.Second
	silentFor   = time.Hour
	failedFor   = 24 * time.Hour
	// DefaultLate is that of --late.
	DefaultLate = 10 * time.Minute
)

// Concern is one thing that needs attention, on one site if it is of any. Of what jobs and sites have written, its JSON has only names.
type Concern struct {
	Kind Kind `json:"kind"`
	// Matter is the same for as long as this lasts, whoever finds it and on whichever site.
	Matter string `json:"matter"`
	report.Place
	Source  string `json:"source,omitempty"`
	Queue   string `json:"queue,omitempty"`
	Handler string `json:"handler,omitempty"`
	// Count is of jobs, and JobID one of them.
	Count int64  `json:"count,omitempty"`
	JobID uint64 `json:"job,omitempty"`
	// Since is when it began. Last is the latest failure, and LapsesAt when it stops counting although nothing is mended.
	Since    time.Time `json:"since"`
	Last     time.Time `json:"last,omitzero"`
	LapsesAt time.Time `json:"lapses_at,omitzero"`
	// Text and Mended say that it is so, and that it no longer is. Command shows more.
	Text    string `json:"text"`
	Mended  string `json:"mended"`
	Command string `json:"command"`

	// Detail may quote an error, and Shape is that of a group of failures.
	Detail, Shape string `json:"-"`
	// hidesOlder says that its site has more failures than are read.
	hidesOlder bool
}

// MayBeFleeting says that one look can catch it in passing, as a job between its being unblocked and its start.
func (c Concern) MayBeFleeting() bool {
	return c.Kind == Late || c.Kind == Missed || c.Kind == Expected || c.Kind == Unready || c.Kind == Stopped
}

// IsOfJobs says that only a read of its site's jobs shows whether it lasts.
func (c Concern) IsOfJobs() bool {
	return c.Kind == Late || c.Kind == Missed || c.Kind == Stopped || c.Kind == Failed
}

// mostPosted is how many concerns Site Health can get.
const mostPosted = 100

// Posted is the concerns as a bulletin has them.
func Posted(concerns []Concern) (posted []operator.PostedConcern, sites []uint64) {
	for _, c := range concerns {
		if len(posted) < mostPosted {
			posted = append(posted, operator.PostedConcern{SiteID: c.SiteID, Text: c.Text, Command: c.Command})
		}
		sites = append(sites, c.SiteID)
	}
	return posted, slices.Compact(slices.Sorted(slices.Values(sites)))
}

// matterOf is a hash, since an error may be among the parts.
func matterOf(kind Kind, parts ...string) string {
	return fmt.Sprintf("%s %.8x", kind, sha256.Sum256([]byte(strings.Join(parts, "\x00"))))
}

// commandOn writes a command for one site.
func commandOn(place report.Place, words ...string) string {
	if place.Site != "" {
		words = append(words, "--url="+place.Site)
	}
	return "queuety-pool " + shellquote.Join(words...)
}

// outage is the one matter of a pool that cannot reach its tables, since a site does not load without its database either.
const outage = "outage"

// DatabaseIsAway is for a pool that has not been able to write since then.
func DatabaseIsAway(machine string, since time.Time) Concern {
	return Concern{
		Kind: Database, Matter: outage, Since: since, Command: commandOn(report.Place{}, "doctor"),
		Text: fmt.Sprintf("The database is away or takes no writes, so the pool %s runs no job.", machine), Mended: "The database is back.",
	}
}

// SiteKeepsPoolWaiting is for a pool that has not got as far as the database.
func SiteKeepsPoolWaiting(since time.Time) Concern {
	c := siteFails(report.Place{}, since, "")
	c.Matter = outage
	return c
}
