package holds

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/database/client"
	"github.com/queuety-pool/queuety-pool/internal/database/dberr"
	"github.com/queuety-pool/queuety-pool/internal/sites"
	"github.com/queuety-pool/queuety-pool/internal/sources/hooks/wordpress"
)

// This file reads the server's process list, and tries whether that shows a site's requests.

// connections is the list at one time.
type connections struct {
	at time.Time
	// requests has those on our database that are not a pool's, by id.
	requests map[uint64]request
	isBlind  bool
}

type request struct {
	activeAt time.Time
	// knownSince is when a list first had it.
	knownSince time.Time
}

const onOurDatabase = ` FROM information_schema.PROCESSLIST WHERE CAST(DB AS BINARY) = CAST(DATABASE() AS BINARY)`

// isPools is an expression on a row of the list.
var isPools = `(IS_USED_LOCK(` + client.PoolLockName("ID") + `) <=> ID)`

func readConnections(ctx context.Context, db *client.DB, last connections) (connections, error) {
	list := connections{at: time.Now(), requests: map[uint64]request{}}
	err := db.Each(ctx, `SELECT ID, IF(COMMAND = 'Sleep', GREATEST(TIME, 0), 0)`+onOurDatabase+` AND NOT `+isPools, nil, func(rows *sql.Rows) error {
		var id uint64
		var idleSeconds int64
		err := rows.Scan(&id, &idleSeconds)
		found := request{activeAt: time.Now().Add(-time.Duration(idleSeconds) * time.Second), knownSince: list.at}
		if known, isKnown := last.requests[id]; isKnown {
			found.knownSince = known.knownSince
		}
		list.requests[id] = found
		return err
	})
	return list, err
}

// closesWithin is how long the server may take to drop the connection of a process that has ended.
const closesWithin = 3 * time.Second

// WhyBlind connects as a request to the site does, and returns why the process list does not show that from start to end, if it does not.
func WhyBlind(ctx context.Context, site sites.Site, db *client.DB) (why string, err error) {
	connection, end, err := wordpress.Connect(ctx, site)
	if err != nil {
		return "", err
	}
	var isMarked bool
	isListed := func() (bool, error) {
		return db.One(ctx, `SELECT `+isPools+onOurDatabase+` AND ID = ?`, []any{connection.ID}, &isMarked)
	}
	found, err := isListed()
	end()
	switch {
	case dberr.Permanent(err):
		return fmt.Sprintf("the process list cannot be read (%v)", err), nil
	case err != nil:
		return "", err
	case connection.IsPersistent:
		return "the site's connections are persistent", nil
	case !found:
		return "the site connects with another account than the pool, or to another server", nil
	case !isMarked:
		return "the server has no named locks", nil
	}
	for deadline := time.Now().Add(closesWithin); time.Now().Before(deadline); time.Sleep(quickestLook) {
		found, err = isListed()
		if !found {
			return "", errors.Join(err, ctx.Err())
		}
	}
	return "a proxy keeps the site's connections open", nil
}
