package client

import "context"

// ServerNow is the time in the server's own zone. A connection of ours is in UTC, and one of PHP's is not.
const ServerNow = "COALESCE(CONVERT_TZ(NOW(), '+00:00', @@global.time_zone), NOW())"

// Server is what doctor needs to know of the database server.
type Server struct {
	Version         string
	UTCOffsetS      int64
	StatementBinlog bool
	ReadOnly        bool
	Galera          bool
}

// Server describes the database server.
func (db *DB) Server(ctx context.Context) (server Server, err error) {
	_, err = db.One(ctx, `SELECT VERSION(), TIMESTAMPDIFF(SECOND, NOW(), `+ServerNow+`), `+statementBinlog+`, @@read_only NOT IN ('0', 'OFF')`, nil,
		&server.Version, &server.UTCOffsetS, &server.StatementBinlog, &server.ReadOnly)
	var wsrep string
	if err == nil {
		_, err = db.One(ctx, "SHOW GLOBAL VARIABLES LIKE 'wsrep_on'", nil, new(string), &wsrep)
	}
	server.Galera = wsrep == "ON"
	return server, err
}

// ConnectionLimit is the server's or the account's limit, whichever has fewer connections free.
type ConnectionLimit struct {
	Name      string // of the setting
	Most      int
	Available int // those that are free, and those that the DB which asks has open
}

// ConnectionLimit reads how many connections are left.
func (db *DB) ConnectionLimit(ctx context.Context) (ConnectionLimit, error) {
	ofServer, ofAccount := ConnectionLimit{Name: "max_connections"}, ConnectionLimit{Name: "max_user_connections"}
	var connected int
	// In a session, the second variable shows the account's own limit where it has one.
	if _, err := db.One(ctx, `SELECT @@max_connections, @@max_user_connections`, nil, &ofServer.Most, &ofAccount.Most); err != nil {
		return ofServer, err
	}
	if _, err := db.One(ctx, `SHOW GLOBAL STATUS LIKE 'Threads_connected'`, nil, new(string), &connected); err != nil {
		return ofServer, err
	}
	ofServer.Available = ofServer.Most - connected + db.pool.Stats().OpenConnections
	if ofAccount.Most <= 0 {
		return ofServer, nil
	}
	_, err := db.One(ctx, `SELECT COUNT(*) FROM information_schema.processlist WHERE user = SUBSTRING_INDEX(USER(), '@', 1)`, nil, &connected)
	ofAccount.Available = ofAccount.Most - connected + db.pool.Stats().OpenConnections
	if ofAccount.Available < ofServer.Available {
		return ofAccount, err
	}
	return ofServer, err
}

// TableCaches is how many tables the server keeps open, and how many it keeps the definitions of.
type TableCaches struct{ Open, Definitions int }

// TableCaches reads their sizes.
func (db *DB) TableCaches(ctx context.Context) (caches TableCaches, err error) {
	_, err = db.One(ctx, `SELECT @@table_open_cache, @@table_definition_cache`, nil, &caches.Open, &caches.Definitions)
	return caches, err
}
