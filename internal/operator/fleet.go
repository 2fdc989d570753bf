package operator

import (
	"context"
	"database/sql"
	"encoding/json"
	"strings"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/database/client"
	"github.com/queuety-pool/queuety-pool/internal/database/dberr"
	"github.com/queuety-pool/queuety-pool/internal/database/sqltext"
	"github.com/queuety-pool/queuety-pool/internal/sites/roster"
	"github.com/queuety-pool/queuety-pool/internal/source/report"
)

// Machine is one pool in the fleet view.
type Machine struct {
	Machine string `json:"machine"`
	Run     string `json:"run"`
	Queues  string `json:"queues"`
	report.Work
	QuietS    float64         `json:"quiet_s"`
	WrittenAt string          `json:"written_at"`
	Reading   json.RawMessage `json:"reading"`
	// SilentS is the age of its last write, by the database's clock.
	SilentS  float64  `json:"-"`
	Bulletin Bulletin `json:"-"`
}

// MachineFacts is the parts of a reading that are judged.
type MachineFacts struct {
	// State is "ready", or why the pool is not.
	State      string  `json:"state"`
	ReportingS float64 `json:"reporting_s"`
	// Sites is set for a network's pool, and RetainS for one that deletes old rows.
	Sites        *int     `json:"sites"`
	RetainS      *float64 `json:"retain_s"`
	SitesFailing int      `json:"sites_failing"`
	Busy         int      `json:"workers_busy"`
	UptimeS      float64  `json:"uptime_s"`
}

// Facts reads them.
func (m Machine) Facts() MachineFacts {
	facts := MachineFacts{ReportingS: 5}
	_ = json.Unmarshal(m.Reading, &facts)
	return facts
}

// HasStopped reports whether the pool has said so.
func (m Machine) HasStopped() bool { return m.Facts().State == "stopped" }

// IsSilent reports whether it has missed three writes without that: it is dead, frozen or cut off.
func (m Machine) IsSilent() bool {
	return !m.HasStopped() && m.SilentS > max(SilentAfterS(m.Facts().ReportingS), m.Bulletin.SilentAfterS)
}

// SilentAfterS takes the seconds between a pool's writes.
func SilentAfterS(reportingS float64) float64 {
	const slackS = 2
	return 3*reportingS + slackS
}

// Serves reports whether it can be expected to take the jobs of its queues.
func (m Machine) Serves() bool {
	return !m.HasStopped() && !m.IsSilent() && m.Facts().State != "draining"
}

// HostsName follows the machine's name for the pools that a host starts, one after another, in place of a process's id.
const HostsName = ":host"

// RestsFor is how long the row of such a pool counts after its last write, between two of them.
const RestsFor = 15 * time.Minute

// HasHost reports whether a host has written to the site's table of pools lately, and has not stopped serving it.
func HasHost(ctx context.Context, db *client.DB) bool {
	var m Machine
	found, _ := db.One(ctx, `SELECT reading FROM {machines} WHERE machine LIKE ? AND written_at > NOW() - INTERVAL ? SECOND ORDER BY written_at DESC LIMIT 1`,
		[]any{"%" + HostsName, RestsFor.Seconds()}, (*[]byte)(&m.Reading))
	return found && !m.HasStopped()
}

// Fleet is what the pools have published of themselves.
type Fleet struct {
	Machines []Machine
	// Newest is the time of the newest write of any machine, of whichever run.
	Newest string
}

// Fleet returns the machines of a run, or of all runs: the network's pools, and those that serve one of the sites alone.
func (s Scope) Fleet(ctx context.Context, run string) (Fleet, error) {
	return s.fleet(ctx, `? IN ('', run)`, run)
}

// LatestPools leaves out the machines that had been silent for an hour when the last one wrote. For one site of a network, it adds that network's pools.
func (s Scope) LatestPools(ctx context.Context) ([]Machine, error) {
	const isLatest = `written_at > newest - INTERVAL 1 HOUR`
	fleet, err := s.fleet(ctx, isLatest)
	if main, _ := s.DB.Tables.InNetwork(); err == nil && !s.IsNetwork() && main != s.DB.Tables.PoolPrefix {
		ofNetwork, _ := readFleet(ctx, s.DB, []string{main}, isLatest) // it may be another install's, which is not ours to read
		for _, m := range ofNetwork.Machines {
			if m.Bulletin.IsNetwork && m.Bulletin.HasSite(s.OwnID()) {
				fleet.Machines = append(fleet.Machines, m)
			}
		}
	}
	return fleet.Machines, err
}

func (s Scope) fleet(ctx context.Context, condition string, args ...any) (Fleet, error) {
	var others []string
	own := s.DB.Tables.PoolPrefix
	for _, site := range s.Sites {
		if !site.Has(roster.Machines) { // as of a lone site, whose table is the scope's own
			continue
		}
		if tables, _ := s.Roster.TablesOf(site.ID); tables.PoolPrefix != own {
			others = append(others, tables.PoolPrefix)
		}
	}
	fleet, err := readFleet(ctx, s.DB, append(others, own), condition, args...)
	networkHasHadNoPool := err == nil && len(fleet.Machines) == 0
	if networkHasHadNoPool && len(others) > 0 {
		return readFleet(ctx, s.DB, others, condition, args...)
	}
	return fleet, err
}

// PurgeMachines deletes those that have been silent for that long. One that is merely between two writes keeps its tally.
func (s Scope) PurgeMachines(ctx context.Context, age time.Duration) (int64, error) {
	return PruneFleet(ctx, s.DB, max(age, time.Hour))
}

// readFleet takes the machines of several sites' tables for one fleet.
func readFleet(ctx context.Context, db *client.DB, poolPrefixes []string, condition string, args ...any) (fleet Fleet, err error) {
	var ofEach []string
	for _, prefix := range poolPrefixes {
		ofEach = append(ofEach, "SELECT * FROM "+sqltext.QuoteName(prefix+"machines"))
	}
	const rfc3339 = `'%Y-%m-%dT%H:%i:%sZ'`
	fleet.Machines, err = report.Collect(ctx, db, `WITH machines AS (`+strings.Join(ofEach, " UNION ALL ")+`)
		SELECT machine, run, queues, jobs, failed, working_us, waiting_us, queued_s, reading,
		TIMESTAMPDIFF(MICROSECOND, written_at, newest) / 1e6, DATE_FORMAT(written_at, `+rfc3339+`), DATE_FORMAT(newest, `+rfc3339+`),
		TIMESTAMPDIFF(MICROSECOND, written_at, NOW(3)) / 1e6
		FROM machines, (SELECT MAX(written_at) AS newest FROM machines) fleet
		WHERE `+condition+` ORDER BY run, machine, queues`, args, func(m *Machine) []any {
		return []any{&m.Machine, &m.Run, &m.Queues, &m.Jobs, &m.Failed, &m.WorkingUS, &m.WaitingUS, &m.QueuedS,
			(*[]byte)(&m.Reading), &m.QuietS, &m.WrittenAt, &fleet.Newest, &m.SilentS}
	})
	if noPoolHasStarted := dberr.MissingTable(err); noPoolHasStarted {
		return fleet, nil
	}
	for i := range fleet.Machines {
		fleet.Machines[i].takeBulletin()
	}
	return fleet, err
}

// PruneFleet deletes the rows of machines silent for longer than age, and the oldest past the table's bound.
func PruneFleet(ctx context.Context, db *client.DB, age time.Duration) (int64, error) {
	var overflow sql.NullString
	if _, err := db.One(ctx, `SELECT written_at FROM {machines} ORDER BY written_at DESC LIMIT 1 OFFSET `+maxMachines, nil, &overflow); err != nil {
		return 0, err
	}
	return db.Exec(ctx, `DELETE FROM {machines} WHERE written_at < NOW() - INTERVAL ? SECOND OR written_at <= ?`,
		int64(age.Seconds()), overflow)
}

// maxMachines bounds the fleet's table where pods come and go faster than their rows age.
const maxMachines = "2000"
