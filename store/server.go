package store

import (
	"context"
	"database/sql"
)

// Server describes the database server.
func (s *Store) Server(ctx context.Context) (server Server, err error) {
	_, err = s.one(ctx, s.db, `SELECT VERSION(), TIMESTAMPDIFF(SECOND, NOW(), `+serverNow+`), `+statementBinlog+`, @@read_only NOT IN ('0', 'OFF')`, nil,
		&server.Version, &server.UTCOffsetS, &server.StatementBinlog, &server.ReadOnly)
	var wsrep string
	if err == nil {
		_, err = s.one(ctx, s.db, "SHOW GLOBAL VARIABLES LIKE 'wsrep_on'", nil, new(string), &wsrep)
	}
	server.Galera = wsrep == "ON"
	return server, err
}

// WithoutTransactions lists those of the tables that a claim writes which are not InnoDB.
func (s *Store) WithoutTransactions(ctx context.Context) (tables []string, err error) {
	err = s.each(ctx, s.db, `SELECT CONCAT(table_name, ' (', engine, ')') FROM information_schema.tables
		WHERE table_schema = DATABASE() AND table_name IN (?, ?) AND engine <> 'InnoDB'`,
		[]any{s.tables.Jobs, s.tables.PoolPrefix + "claims"}, func(rows *sql.Rows) error {
			tables = append(tables, "")
			return rows.Scan(&tables[len(tables)-1])
		})
	return tables, err
}

// ConnectionLimit reads how many connections are left.
func (s *Store) ConnectionLimit(ctx context.Context) (ConnectionLimit, error) {
	ofServer, ofAccount := ConnectionLimit{Name: "max_connections"}, ConnectionLimit{Name: "max_user_connections"}
	var connected int
	// In a session, the second variable shows the account's own limit where it has one.
	if _, err := s.one(ctx, s.db, `SELECT @@max_connections, @@max_user_connections`, nil, &ofServer.Most, &ofAccount.Most); err != nil {
		return ofServer, err
	}
	if _, err := s.one(ctx, s.db, `SHOW GLOBAL STATUS LIKE 'Threads_connected'`, nil, new(string), &connected); err != nil {
		return ofServer, err
	}
	ofServer.Available = ofServer.Most - connected + s.db.Stats().OpenConnections
	if ofAccount.Most <= 0 {
		return ofServer, nil
	}
	_, err := s.one(ctx, s.db, `SELECT COUNT(*) FROM information_schema.processlist WHERE user = SUBSTRING_INDEX(USER(), '@', 1)`, nil, &connected)
	ofAccount.Available = ofAccount.Most - connected + s.db.Stats().OpenConnections
	if ofAccount.Available < ofServer.Available {
		return ofAccount, err
	}
	return ofServer, err
}

// The most connections that a Store opens, besides its sessions: as a rule, and after Economise.
const (
	Connections       = 4
	FewestConnections = 2
)

// Economise has the store make do with FewestConnections, so that a slow query may delay the others.
func (s *Store) Economise() { s.db.SetMaxOpenConns(FewestConnections) }
