package client

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/queuety-pool/queuety-pool/internal/database/dberr"
)

// connector puts every connection in UTC, and in the loosest isolation that the server can log.
type connector struct {
	driver.Connector
	settings string
	// parameters is those of the DSN that the driver does not know, and passes on.
	parameters []string
}

func openDB(config *mysql.Config, settings string) (*sql.DB, error) {
	plain, err := mysql.NewConnector(config)
	if err != nil {
		return nil, fmt.Errorf("configure the driver: %w", err)
	}
	return sql.OpenDB(connector{plain, settings, slices.Sorted(maps.Keys(config.Params))}), nil
}

const statementBinlog = "(@@log_bin AND @@binlog_format = 'STATEMENT')"

func (c connector) Connect(ctx context.Context) (driver.Conn, error) {
	// The driver's own timeout covers the dial, and not a server that accepts and stays silent.
	ctx, cancel := context.WithTimeout(ctx, 2*dialTimeout)
	defer cancel()
	conn, err := c.Connector.Connect(ctx)
	if dberr.BadSetting(err) && len(c.parameters) > 0 {
		return nil, fmt.Errorf("set the DSN's parameters %s as variables of the server: %w", strings.Join(c.parameters, ", "), err)
	}
	if err != nil {
		return nil, err
	}
	if err := c.configure(ctx, conn); err != nil {
		_ = conn.Close()
		return nil, err
	}
	return conn, nil
}

func (c connector) configure(ctx context.Context, conn driver.Conn) error {
	rows, err := conn.(driver.QueryerContext).QueryContext(ctx, "SELECT 1 FROM DUAL WHERE "+statementBinlog, nil)
	if err != nil {
		return err
	}
	isolation := "READ COMMITTED" // takes no gap locks, so it cannot deadlock with producers
	if rows.Next(make([]driver.Value, 1)) == nil {
		isolation = "REPEATABLE READ"
	}
	if err := rows.Close(); err != nil {
		return err
	}
	for _, statement := range []string{
		"SET SESSION TRANSACTION ISOLATION LEVEL " + isolation,
		// The last of several assignments to autocommit wins.
		"SET time_zone = '+00:00', sql_mode = 'STRICT_TRANS_TABLES,NO_ENGINE_SUBSTITUTION', autocommit = 1" + c.settings,
	} {
		if _, err := conn.(driver.ExecerContext).ExecContext(ctx, statement, nil); err != nil {
			return err
		}
	}
	// Some clusters have no named locks. A connection that is lost shows at its next use.
	_, _ = conn.(driver.ExecerContext).ExecContext(ctx, "DO GET_LOCK("+PoolLockName("CONNECTION_ID()")+", 0)", nil)
	return nil
}

// PoolLockName is an expression for the named lock by which a connection says that it is a pool's, and so no web request's.
// The host's JobMarks.php has the same.
func PoolLockName(connectionID string) string {
	return "CONCAT('queuety-pool connection ', " + connectionID + ")"
}
