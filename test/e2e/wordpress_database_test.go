//go:build wordpress || host

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/queuety-pool/queuety-pool/test/testbed"
)

// withLedger gives the site a table for its jobs to write to, and returns PHP for them.
func (s *site) withLedger() (code string) {
	s.exec("CREATE TABLE entries (name VARCHAR(40)) ENGINE=InnoDB")
	return `global $wpdb; $enter = fn ($name) => $wpdb->query("INSERT INTO entries VALUES ('$name')");
		$lose = function () use ($wpdb) {
			$other = new \wpdb(DB_USER, DB_PASSWORD, DB_NAME, DB_HOST); $id = $wpdb->dbh->thread_id;
			$other->query("KILL $id");
			while ($other->get_var("SELECT 1 FROM information_schema.processlist WHERE id = $id")) { usleep(1000); }
		};`
}

const entries = "SELECT name FROM entries ORDER BY name"

// copyTables copies the site's tables, as a tool for staging does.
func (s *site) copyTables(to *site, prefix string) {
	for table := range strings.SplitSeq(s.query(`SHOW TABLES LIKE 'wp\_%'`), "; ") {
		target := to.db.Name + "." + prefix + strings.TrimPrefix(table, "wp_")
		s.exec("DROP TABLE IF EXISTS " + target)
		// WordPress's dates are zero by default.
		s.exec("SET sql_mode = ''; CREATE TABLE " + target + " LIKE " + table + "; INSERT INTO " + target + " SELECT * FROM " + table + "; SET sql_mode = DEFAULT")
	}
}

func TestWordPressCronPoolOfACopyLeavesTheOriginalsConnectionsAlone(t *testing.T) {
	t.Parallel()
	for _, where := range []string{"another database", "another prefix"} {
		t.Run(where, func(t *testing.T) {
			s := newPlainSite(t)
			s.with("QUEUETY_LEASE=3s")
			s.php(event("probe", s.withLedger()+`$wpdb->query('START TRANSACTION'); $enter('debit'); gate('copied'); $enter('credit'); $wpdb->query('COMMIT');`))
			original := s.start()
			s.awaitNote("at copied")

			staging := plainSiteOn(t, server)
			if where == "another database" {
				s.copyTables(staging, "wp_")
			} else {
				s.copyTables(s, "copy_")
				staging.write("wp-config.php", strings.Replace(s.read("wp-config.php"), "'wp_'", "'copy_'", 1))
			}
			staging.start("QUEUETY_LEASE=3s").awaitLine("event failed", "probe")

			s.open("copied")
			s.awaitRows("0", countHookClaims)
			s.equal("entries", s.query(entries), "credit; debit")
			s.lacks(original.log(), "event failed")
		})
	}
}

func TestWordPressCronEventThatLosesItsTransactionFails(t *testing.T) {
	s := newPlainSite(t)
	s.write("wp-content/db-error.php", "Back soon") // WordPress ends with status 0 after it
	failsWhereATransactionIsLost(s)
}

func failsWhereATransactionIsLost(s *site) {
	const begin, rest = `$wpdb->query('START TRANSACTION'); $enter('debit');`, `$enter('credit'); $wpdb->query('COMMIT'); note('went on');`
	ledger := s.withLedger()
	cases := []string{
		begin + `$lose();` + rest,
		begin + `$lose(); $wpdb->query('COMMIT'); note('went on');`,
		begin + `$lose();`,
		begin + `add_filter('query', fn ($sql) => [$sql === 'COMMIT' && $lose(), $sql][1], PHP_INT_MAX); $wpdb->query('COMMIT');` + rest,
		begin + `$lose(); try { $enter('credit'); } catch (\Throwable) {}` + rest,
		begin + `$lose(); $wpdb->db_connect();` + rest,
		begin + `$wpdb->query('SAVEPOINT a'); $wpdb->query('ROLLBACK WORK TO a'); $lose();` + rest,
		begin + `(new \wpdb(DB_USER, DB_PASSWORD, DB_NAME, DB_HOST))->query('COMMIT'); $lose();` + rest,
		`$wpdb->query("/* mine */ begin;"); $lose(); $wpdb->check_connection(false);` + rest,
		`$wpdb->query('SET autocommit=0'); $wpdb->query('COMMIT'); $enter('debit'); $lose();` + rest,
		`$wpdb->dbh->begin_transaction(); $enter('debit'); $lose();` + rest,
	}
	var schedule string
	for i, code := range cases {
		schedule += event(fmt.Sprint("probe_", i%10), ledger+code)
	}
	s.php(schedule + event("probe", ledger+begin+`$lose(); exit;`))
	p := s.start()
	s.await("the events to end", func() bool { return p.metric("jobs_total") == len(cases)+1 })
	s.equal("entries", s.query(entries), "")
	s.equal("notes", s.read("notes"), "")
	p.awaitLine("event failed", `"probe"`, "transaction")
	p.stop()
	var failures int
	for line := range strings.Lines(p.log()) {
		if strings.Contains(line, "event failed") && strings.Contains(line, "probe_") && strings.Contains(line, "lost inside a transaction") {
			failures++
		}
	}
	s.equal("failures that name the cause", failures, len(cases))
}

func TestWordPressCronEventReconnectsOutsideATransaction(t *testing.T) {
	reconnectsOutsideATransaction(newPlainSite(t))
}

func reconnectsOutsideATransaction(s *site) {
	const begin = `$wpdb->query('START TRANSACTION');`
	ledger := s.withLedger()
	cases := []string{
		`$lose();`,
		begin + `$wpdb->query('COMMIT'); $lose();`,
		begin + `$wpdb->query('rollback;'); $lose(); $wpdb instanceof \hyperdb || $wpdb->check_connection();`, // HyperDB's never reconnects
		begin + `$wpdb->query('CREATE TABLE made (id INT)'); $lose();`,
		begin + `$wpdb->dbh->commit(); $wpdb->query('SELECT 1'); $lose();`,
		`$wpdb->query('SET autocommit = OFF'); $wpdb->query('SET autocommit = 1'); $lose();`,
		`(new \wpdb(DB_USER, DB_PASSWORD, DB_NAME, DB_HOST))->query('BEGIN'); $lose();`,
		`wp_schedule_single_event(time() + 600, 'nothing'); $lose();`,
	}
	var schedule string
	for i, code := range cases {
		// HyperDB looks at a connection only once that has been idle.
		schedule += event(fmt.Sprint("probe_", i), ledger+code+fmt.Sprintf(`usleep(110000); $enter(%d);`, i))
	}
	s.php(schedule + event("probe", ledger+`$lose(); usleep(110000);`+begin+`$enter(8); $wpdb->query('COMMIT');`))
	s.contains(s.run("flush"), "9 completed")
	s.equal("entries", s.query(entries), "0; 1; 2; 3; 4; 5; 6; 7; 8")
}

func TestWordPressCronEventDoesNotBeginOnANewConnection(t *testing.T) {
	beginsNoEventOnANewConnection(newPlainSite(t))
}

// beginsNoEventOnANewConnection kills the connection as a pool does that takes a claim over.
func beginsNoEventOnANewConnection(s *site) {
	s.php(event("probe", `note(is_file(path('cut ' . getmypid())) ? 'by the process that was cut off' : 'by another');`))
	s.plugin("cut", `add_filter('pre_unschedule_event', function ($answer) {`+s.withLedger()+`
		if (!glob(Hooked\path('cut *'))) { touch(Hooked\path('cut ' . getmypid())); $lose(); usleep(110000); }
		return $answer;
	});`)
	s.contains(s.run("flush"), "1 completed")
	s.equal("runs", s.notes(), []string{"by another"})
}

// withReplica gives the site a db.php that reads from a copy of the tables as they are now, like a replica that lags for good.
func (s *site) withReplica(dropIn string) {
	if dropIn == "" {
		s.Skip("HYPERDB_DIR does not name HyperDB")
	}
	// Without a theme each boot would write an option, and HyperDB reads a table from the primary once it has written it.
	s.plugin("no-patterns", `remove_action('init', '_register_theme_block_patterns');`)
	replica := &site{queue: emptyQueue(s.T, server)}
	s.copyTables(replica, "wp_")
	s.write("db-config.php", `<?php $login = ['host' => DB_HOST, 'user' => DB_USER, 'password' => DB_PASSWORD];
		$wpdb->add_database($login + ['name' => DB_NAME, 'write' => 1, 'read' => 0]);
		$wpdb->add_database($login + ['name' => '`+replica.db.Name+`', 'write' => 0, 'read' => 1]);`)
	// The test's own PHP sets things up on the primary.
	s.write("wp-content/db.php", `<?php class_exists('QueuetyPool\Site', false) && require '`+dropIn+`';`)
}

func hyperDB() string {
	if dir := os.Getenv("HYPERDB_DIR"); dir != "" {
		return filepath.Join(dir, "db.php")
	}
	return ""
}

func TestWordPressCronBesideAReplica(t *testing.T) {
	t.Parallel()
	for name, dropIn := range map[string]string{"stand-in": testbed.Root() + "/testdata/site/replicas.php", "HyperDB": hyperDB()} {
		for behaviour, check := range map[string]func(*site){
			"runs each event once":             runsEachEventOnce,
			"fails with its transaction":       failsWhereATransactionIsLost,
			"keeps to its fence":               beginsNoEventOnANewConnection,
			"reconnects":                       reconnectsOutsideATransaction,
			"undoes and ends what a job began": undoesAndEndsWhatAJobBegan,
		} {
			t.Run(name+" "+behaviour, func(t *testing.T) {
				s := newPlainSite(t)
				s.withReplica(dropIn)
				check(s)
			})
		}
	}
}

func undoesAndEndsWhatAJobBegan(s *site) {
	ledger := s.withLedger()
	s.php(event("probe_1", ledger+`$wpdb->query('BEGIN'); $enter('left open'); $wpdb->query("SELECT 1 FROM $wpdb->posts");`) +
		event("probe_2", ledger+`$wpdb->query("INSERT INTO entries SELECT SLEEP(600) FROM $wpdb->options");`)) // MySQL finishes a killed SLEEP() that has no table
	p := s.start("--timeouts=probe_2=1s")
	p.awaitLine("event failed", "probe_1", "left a transaction open")
	p.awaitLine("event failed", "probe_2", "time")
	s.awaitRows("0", "SELECT COUNT(*) FROM information_schema.processlist WHERE db = DATABASE() AND info LIKE 'INSERT INTO entries%'")
	s.equal("entries", s.query(entries), "")
}

func (s *site) useCharsets(ofTable, ofConnection string) {
	s.exec("ALTER TABLE wp_options CONVERT TO CHARACTER SET " + ofTable)
	s.write("wp-config.php", strings.Replace(s.read("wp-config.php"), "'utf8mb4'", "'"+ofConnection+"'", 1))
}

func TestWordPressCronReadsItsOptionInTheSitesCharacterSet(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ table, connection string }{
		{"latin1", "utf8mb4"}, {"latin1", "latin1"}, {"latin1", ""}, {"utf8mb4", "latin1"}, {"utf8mb4", ""}, {"utf8mb3", "utf8"},
	} {
		t.Run(c.table+" read as "+c.connection, func(t *testing.T) {
			s := newPlainSite(t)
			s.useCharsets(c.table, c.connection)
			s.php(event("probe", `note('Zoë');`) + `wp_schedule_single_event(time() + 600, 'probe_1', ['Zoë']);`)
			s.contains(s.run("flush"), "1 completed")
			s.equal("runs", s.notes(), []string{"Zoë"})
			s.contains(s.finding("cron"), "ok")
			var listed []struct{ ID uint64 }
			s.runJSON(&listed, "list", "--source=cron", "--handler=probe_1")
			s.contains(s.run("inspect", fmt.Sprint(listed[0].ID), "--source=cron"), "Zoë")
		})
	}
}

func TestWordPressNetworkReadsOptionsInItsCharacterSet(t *testing.T) {
	n := newNetwork(t, "example.test/old/")
	n.exec("ALTER TABLE wp_2_options CONVERT TO CHARACTER SET latin1")
	n.on(2, event("probe", noteSite("Zoë")))
	n.contains(n.run("flush"), "1 completed")
	n.equal("runs", n.notes(), []string{"Zoë@2"})
}
