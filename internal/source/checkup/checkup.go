// Package checkup is how a driver gives doctor checks of its own.
package checkup

import (
	"context"
	"strings"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/database/dberr"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/sites"
	"github.com/queuety-pool/queuety-pool/internal/source"
)

// Examiner is a driver that has any.
type Examiner interface {
	// Checks is called once for each run of doctor, so its checks may share what they find.
	Checks() Checks
}

// Checks has a check for any of the stages. None may change anything.
type Checks map[Stage]func(context.Context, *Exam)

// Stage is a place among doctor's own checks.
type Stage int

// The stages, in their order. Each is run whichever sources are wanted, so that a driver can say what the pool leaves out.
const (
	// Loaded is for changing Exam.Loads, before doctor says that. Site follows it. Neither is run without a site.
	Loaded Stage = iota
	Site
	// LoneSite is run outside a network.
	LoneSite
	// BootMember and AdmitMember are run for each site of a network, as Exam.Member. Between them doctor reads the site's tables.
	BootMember
	AdmitMember
	// Network and AfterNetwork are run once, before and after doctor says how many sites have each source.
	Network
	AfterNetwork
	// Requests is run before the database is tried.
	Requests
	// Tables is run if the server answers. It is the place for a source's own table.
	Tables
	// Handlers is run once the resident handlers have been found.
	Handlers
)

// The results of a check.
const (
	OK   = "ok"
	Warn = "warn"
	Fail = "fail"
)

// QueryTimeout is how long the queries of a check may take.
const QueryTimeout = 30 * time.Second

// Exam is what a check looks at.
type Exam struct {
	// Note adds a finding under the name of a check.
	Note func(check, result, format string, args ...any)
	// Advise adds a sentence to the steps that follow the pool's start.
	Advise func(string)

	// Wanted is the sources of --sources. Whichever says that they were asked for as "all". Sources is those of them that the site has.
	Wanted, Sources jobs.Sources
	Whichever       bool
	Queues          []string
	Isolation       sites.Isolation

	// Site is nil without one, and Findings is what it has said.
	Site     *sites.Site
	Findings source.Findings
	source.Databases
	IsNetwork bool
	// IsHosted says that the site has a pool only while it has jobs.
	IsHosted bool
	// IsReadOnly says, for Tables, that the server is, and PoolTablesAreReady that those need neither making nor migrating.
	IsReadOnly, PoolTablesAreReady bool
	// CheckCompanion notes how the companion plugin stands.
	CheckCompanion func(context.Context) (isInstalled bool)

	// Residents is their paths. A check adds their size to ResidentsSize.
	Residents     []string
	ResidentsSize int64

	Loads  Loads
	Member *Member
	// Barred is the sources that no site of the network can run, of which a check has said why.
	Barred jobs.Sources
	// LeavesOutSources is set by NoteLeftOut.
	LeavesOutSources bool
}

// Loads is what a site loads, and as whom. User is empty for nobody.
type Loads struct{ What, User string }

// Member is what is known of one site of a network.
type Member struct {
	Site sites.Site
	// Sources is all that it has, and Heap what it loads to.
	Sources jobs.Sources
	Heap    int64
	// Hidden is each reason why SQL does not show a wanted source's jobs.
	Hidden []string
	// Fault follows the site's name in a finding.
	Fault error
	// Admit checks that the site's own settings and tables let the pool serve it.
	Admit func(context.Context) error
}

// NoteLeftOut warns of a source that the site has and the pool does not run, and says how to add it.
func (e *Exam) NoteLeftOut(source jobs.Source, finding string) {
	e.LeavesOutSources = true
	e.Note(source.Name(), Warn, "%s; set --sources=all, or --sources=%s", finding, strings.Join(append(e.Wanted.Names(), source.Name()), ","))
}

// NoteRehearsal takes what came of making a worker's statements so that they match no row.
func (e *Exam) NoteRehearsal(check, tried string, err error) {
	switch {
	case err == nil:
		e.Note(check, OK, "a worker can %s", tried)
	case dberr.Locked(err):
		e.Note(check, Warn, "the tables are locked, as by a dump; run doctor again when that is over")
	default:
		e.Note(check, Fail, "a worker cannot %v", err)
	}
}
