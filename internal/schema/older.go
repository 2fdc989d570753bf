package schema

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"math"
	"regexp"
	"strings"

	"github.com/queuety-pool/queuety-pool/internal/database/client"
	"github.com/queuety-pool/queuety-pool/internal/database/dberr"
	"github.com/queuety-pool/queuety-pool/internal/database/sqltext"
)

// This file finds the older pools that still use some tables. Safety does not rest on that; it spares them a failure.

// InUseError says that tables are left as they are for the sake of older pools.
type InUseError struct {
	// Pools has their machines' names. It is empty if only a claim shows one.
	Pools []string
}

func (e *InUseError) Error() string {
	const mostNamed = 5
	who := "a claim on a job has not expired"
	if len(e.Pools) > 0 {
		who = strings.Join(e.Pools[:min(len(e.Pools), mostNamed)], ", ")
	}
	if more := len(e.Pools) - mostNamed; more > 0 {
		who += fmt.Sprintf(" and %d more", more)
	}
	return fmt.Sprintf("an older pool still uses the pool's tables (%s); they can be migrated once it has stopped", who)
}

// checkUnused returns an *InUseError unless all the older pools have stopped or gone silent.
func (t Tables) checkUnused(ctx context.Context, on client.Queries, s state) error {
	if tooLateForThem := s.highest == Version && !s.hasOldClaims; tooLateForThem {
		return nil // nor could their rows be told from those of newer pools
	}
	find := t.poolsOfSite
	if t.Set == Hooks {
		find = t.poolsOfHooks
	}
	pools, err := find(ctx, on, s)
	if err != nil {
		return err
	}
	if len(pools) > 0 {
		return &InUseError{Pools: pools}
	}
	if !s.hasOldClaims {
		return nil
	}
	// A job outlasts any outage that is shorter than its lease, and a command or a child may hold one without a pool that reports.
	isHeld, err := on.One(ctx, `SELECT 1 FROM `+t.migration.claims.name+` WHERE expires_at > NOW(3) LIMIT 1`, nil, new(int))
	if isHeld {
		return &InUseError{}
	}
	return err
}

// poolsOfSite includes those of the site's whole network, which report to its main site.
func (t Tables) poolsOfSite(ctx context.Context, on client.Queries, _ state) ([]string, error) {
	own := t.DB.Tables.PoolPrefix
	pools, err := livePools(ctx, on, own+"machines", func(reading) bool { return true })
	main, _ := t.DB.Tables.InNetwork()
	if err != nil || main == own {
		return pools, err
	}
	isMigrated, err := on.One(ctx, `SELECT 1 FROM `+sqltext.QuoteName(main+"schema")+` HAVING MIN(version) >= ?`, []any{Version}, new(int))
	if isMigrated || dberr.Denied(err) {
		return pools, nil
	}
	if err != nil && !dberr.MissingTable(err) {
		return nil, err
	}
	ofNetwork, err := livePools(ctx, on, main+"machines", reading.servesNetwork)
	return append(pools, ofNetwork...), err
}

// poolsOfHooks looks at every site of the network, since each may have a pool of its own.
func (t Tables) poolsOfHooks(ctx context.Context, on client.Queries, s state) (pools []string, err error) {
	if !s.hasOldClaims {
		return nil, nil
	}
	wordPress := t.DB.WordPress
	ending := strings.TrimPrefix(t.DB.Tables.PoolPrefix, wordPress.Prefix) + "machines"
	ofAnySite := regexp.MustCompile(`(?i)^` + regexp.QuoteMeta(wordPress.NetworkPrefix) + `(\d+_)?` + regexp.QuoteMeta(ending) + `$`)
	names, err := on.Texts(ctx, `SELECT table_name FROM information_schema.tables WHERE table_schema = DATABASE() AND table_name LIKE '%machines'`)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		if !ofAnySite.MatchString(name) {
			continue
		}
		ofSite, err := livePools(ctx, on, name, reading.servesHooks)
		if err != nil {
			return nil, err
		}
		pools = append(pools, ofSite...)
	}
	return pools, nil
}

// reading is what a pool of version 1 has last said of itself. The first release has no state and no period.
type reading struct {
	State        string  `json:"state"`
	ReportingS   float64 `json:"reporting_s"`
	Busy         int     `json:"workers_busy"`
	Idle         int     `json:"workers_idle"`
	MemorySource string  `json:"memory_source"`
	Sites        *int    `json:"sites"`
	// Sources is there only if it was asked to run actions or events.
	Sources *string `json:"sources"`
}

func parseReading(text []byte) reading {
	r := reading{ReportingS: 5}
	_ = json.Unmarshal(text, &r) // what cannot be read is blank
	return r
}

func (r reading) servesNetwork() bool { return r.Sites != nil }
func (r reading) servesHooks() bool   { return r.Sources != nil }

// hasStopped knows the first release's last write by its being blank. A pool that has been drained only waits for its signal.
func (r reading) hasStopped() bool {
	isBlank := r.State == "" && r.Busy+r.Idle == 0 && r.MemorySource == ""
	isDrained := r.State == "draining" && r.Busy+r.Idle == 0
	return r.State == "stopped" || isDrained || isBlank
}

// isLive allows for three missed writes, as the fleet view does. A write far in the future is from before a step of the clock.
func (r reading) isLive(silentS float64) bool {
	const slackS = 2
	return !r.hasStopped() && math.Abs(silentS) <= 3*r.ReportingS+slackS
}

func livePools(ctx context.Context, on client.Queries, machinesTable string, counts func(reading) bool) (names []string, err error) {
	query := `SELECT machine, reading, TIMESTAMPDIFF(MICROSECOND, written_at, NOW(3)) / 1e6 FROM ` + sqltext.QuoteName(machinesTable) + ` ORDER BY machine`
	err = on.Each(ctx, query, nil, func(rows *sql.Rows) error {
		var name string
		var text []byte
		var silentS float64
		if err := rows.Scan(&name, &text, &silentS); err != nil {
			return err
		}
		r := parseReading(text)
		if r.isLive(silentS) && counts(r) {
			names = append(names, name)
		}
		return nil
	})
	if dberr.MissingTable(err) {
		return nil, nil
	}
	return names, err
}
