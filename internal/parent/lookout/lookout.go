// Package lookout finds out when each of a network's sites, or a host's site, next has work, for many sites with one statement.
// It takes no locks, and what it reads of a site does not grow with that site's backlog.
package lookout

import (
	"context"
	"database/sql"
	"strings"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/database/dberr"
	"github.com/queuety-pool/queuety-pool/internal/database/sqltext"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/sites/roster"
	"github.com/queuety-pool/queuety-pool/internal/source"
	"github.com/queuety-pool/queuety-pool/internal/sources"
)

// mostColumns bounds a statement. The server takes longer for a few large ones than for more of this size.
const mostColumns = 200

// Lookout reads one network.
type Lookout struct {
	Roster *roster.Roster
	// Queues is those of --queues.
	Queues []string
	// Timeout is how long a statement may take.
	Timeout time.Duration
}

// Question is what is to be read of a site.
type Question struct {
	Site roster.Site
	// Since asks, for each source in it, for Times.Later too.
	Since map[jobs.Source]time.Time
	// Notes is those of the last sighting.
	Notes                               map[jobs.Source]any
	AsksChores, AsksPlugins, AsksPauses bool
}

// Look answers the questions, in their order. It fails only for what concerns every site.
func (l *Lookout) Look(ctx context.Context, questions []Question) ([]source.Sighting, error) {
	glances := make([]*source.Glance, len(questions))
	sightings := make([]source.Sighting, len(questions))
	for i, question := range questions {
		glances[i] = l.plan(question, &sightings[i])
	}
	for rest := glances; len(rest) > 0; {
		taken := countFitting(rest)
		if err := l.readTogetherOrApart(ctx, rest[:taken]); err != nil {
			return nil, err
		}
		rest = rest[taken:]
	}
	for _, site := range glances {
		if err := readAfterwards(ctx, site); err != nil {
			return nil, err
		}
	}
	return sightings, nil
}

func countFitting(glances []*source.Glance) (count int) {
	for columns := 0; count < len(glances) && columns < mostColumns; count++ {
		columns += len(glances[count].Columns)
	}
	return count
}

// readTogetherOrApart finds the site to blame, since one table fails the whole statement.
func (l *Lookout) readTogetherOrApart(ctx context.Context, glances []*source.Glance) error {
	err := l.read(ctx, glances)
	switch {
	case !dberr.ConcernsOneTable(err):
		return err
	case len(glances) == 1:
		glances[0].Refusal = err
		return nil
	}
	for _, site := range glances {
		if err := l.readTogetherOrApart(ctx, []*source.Glance{site}); err != nil {
			return err
		}
	}
	return nil
}

func (l *Lookout) read(ctx context.Context, glances []*source.Glance) error {
	var columns []source.Column
	for _, site := range glances {
		columns = append(columns, site.Columns...)
	}
	if len(columns) == 0 {
		return nil
	}
	var expressions []string
	var args, into []any
	values := make([]sql.NullString, len(columns))
	for i, c := range columns {
		// The alias spares the server sending each expression back as its column's name.
		expressions, args, into = append(expressions, c.Expression+" c"), append(args, c.Args...), append(into, &values[i])
	}
	ctx, cancel := context.WithTimeout(ctx, l.Timeout)
	defer cancel()
	if _, err := l.Roster.DB.One(ctx, "SELECT "+strings.Join(expressions, ", "), args, into...); err != nil {
		return err
	}
	now := time.Now()
	for i, c := range columns {
		if values[i].Valid {
			c.Take(now, values[i].String)
		}
	}
	return nil
}

func readAfterwards(ctx context.Context, site *source.Glance) error {
	for _, read := range site.Afterwards {
		if site.Refusal != nil {
			break
		}
		switch err := read(ctx); {
		case dberr.ConcernsOneTable(err):
			site.Refusal = err
		case err != nil:
			return err
		}
	}
	return nil
}

// plan has each of the site's sources add its part.
func (l *Lookout) plan(question Question, into *source.Sighting) *source.Glance {
	into.Times, into.Notes = map[jobs.Source]source.Times{}, map[jobs.Source]any{}
	g := &source.Glance{
		Site: question.Site, Roster: l.Roster, Queues: l.Queues, Since: question.Since, AsksChores: question.AsksChores, AsksPauses: question.AsksPauses,
		LastNotes: question.Notes, Timeout: l.Timeout, Sighting: into,
	}
	for _, name := range question.Site.Sources {
		if scout := sources.ScoutOf(name); scout != nil {
			scout.Glance(g, name)
		}
	}
	if question.AsksPlugins {
		_, wordPress := l.Roster.TablesOf(question.Site.ID)
		g.Add(func(_ time.Time, value string) { g.Plugins = value },
			`(SELECT SUM(CRC32(option_value)) FROM `+sqltext.QuoteName(wordPress.Options())+` WHERE option_name IN ('active_plugins', 'template', 'stylesheet'))`)
	}
	return g
}

// TablesRead is how many tables a look at each of the sites reads, without their chores.
func TablesRead(sites []roster.Site, wanted jobs.Sources) (count int) {
	l := Lookout{Roster: &roster.Roster{Sources: wanted}}
	for _, site := range sites {
		count += len(site.Sources) + l.plan(Question{Site: site}, &source.Sighting{}).MoreTables
	}
	return count
}
