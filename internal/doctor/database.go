package doctor

import (
	"cmp"
	"context"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/discovery"
	"github.com/queuety-pool/queuety-pool/internal/model"
)

func (e *Exam) checkDatabase(ctx context.Context, t *discovery.Target) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	err := t.Store.Ping(ctx)
	var server model.Server
	if err == nil {
		server, err = t.Store.Server(ctx)
	}
	if err != nil {
		e.note("database", Fail, "%v; check that the server is up, and the DSN or wp-config.php", err)
		return
	}
	if server.ReadOnly {
		e.note("database", Fail, "%s is read-only; point the pool at the primary", server.Version)
	} else {
		e.note("database", OK, "version %s", server.Version)
	}
	if server.StatementBinlog {
		e.note("binlog", Warn, "statement binlogs make the pool use REPEATABLE READ, which locks more; set binlog_format=ROW")
	}
	if server.UTCOffsetS != 0 {
		e.note("time zone", Warn, "the server is %+g hours from UTC; the pool is right regardless, the plugin's own workers and WP-Cron are not; set default_time_zone='+00:00'",
			float64(server.UTCOffsetS)/3600)
	} else {
		e.note("time zone", OK, "UTC")
	}
	need, free := Connections(t.Settings.MaxWorkers, t.Site != nil), server.MaxConnections-server.Connected+1
	if int64(need) > free {
		e.note("connections", Fail, "the pool needs up to %d, and %d of max_connections=%d are free; raise it, or run fewer workers", need, free, server.MaxConnections)
	} else {
		e.note("connections", OK, "the pool needs up to %d, and %d of max_connections=%d are free", need, free, server.MaxConnections)
	}
	version, err := t.Store.SchemaVersion(ctx)
	switch err = cmp.Or(t.Store.Check(ctx), err); {
	case err != nil:
		e.note("tables", Fail, "%v", err)
	case version == 0:
		e.note("tables", OK, "%s is there; the pool makes its own on first start, which needs the CREATE privilege", t.Database.Tables.Jobs)
	default:
		e.note("tables", OK, "%s is there, and the pool's own are at version %d", t.Database.Tables.Jobs, version)
	}
}

// Connections is the most that a pool opens: the parent's five, and those of each worker and of one
// warming replacement. A PHP runner has two, and the parent has a runner at times.
func Connections(workers int, withSite bool) int {
	if withSite {
		return 5 + 2 + 3*(workers+1)
	}
	return 5 + workers + 1
}
